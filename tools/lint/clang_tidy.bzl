"""Runs clang-tidy as one Bazel action per unit, so that unchanged code comes from the cache."""

load("//tools:cc.bzl", "UnitsInfo")
load("//tools/windows:driver.bzl", "DDK_COPTS")
load("//tools/windows:mingw.bzl", "WINDOWS_DEFINES")

_TOOLCHAIN_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

_WINDOWS_FLAGS = [
    "--target=x86_64-w64-mingw32",
    "-nostdinc++",
    "-isystem/usr/lib/gcc/x86_64-w64-mingw32/12-posix/include/c++",
    "-isystem/usr/lib/gcc/x86_64-w64-mingw32/12-posix/include/c++/x86_64-w64-mingw32",
    "-idirafter/usr/share/mingw-w64/include",
    # MinGW would define it a second time, since clang poses as an old GCC.
    "-D__INTRINSIC_DEFINED___cpuidex",
] + WINDOWS_DEFINES

def _linux_flags(toolchain):
    """Has clang read the pinned toolchain's headers, and not this machine's."""
    prefix, target = toolchain.built_in_include_directories[0], toolchain.target_gnu_system_name
    return [
        "--target=" + target,
        "--gcc-toolchain=" + prefix,
        "--sysroot=%s/%s/sysroot" % (prefix, target),
    ]

def _units(rule):
    """The lists of files that are compiled together."""
    units = []
    for src in getattr(rule.attr, "srcs", []):
        if UnitsInfo in src:
            units += src[UnitsInfo].units.values()
        else:
            units += [[file] for file in src.files.to_list() if file.extension == "cc" and file.is_source]
    return units

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target or target.label.workspace_name:
        return []
    windows = ctx.target_platform_has_constraint(ctx.attr._windows[platform_common.ConstraintValueInfo])
    context = cc_common.merge_compilation_contexts(compilation_contexts = [
        each[CcInfo].compilation_context
        for each in [target] + getattr(ctx.rule.attr, "deps", [])
    ])
    headers = [source for source in getattr(ctx.rule.files, "srcs", []) if source.extension == "h"]
    toolchain = ctx.toolchains[_TOOLCHAIN_TYPE].cc
    stamps = []
    for sources in _units(ctx.rule):
        # Shared files are checked once, in the build for Linux on x86-64.
        if windows != sources[0].basename.endswith("_windows.cc"):
            continue
        if toolchain.cpu == "aarch64" and not any(["_arm64" in each.basename for each in sources]):
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.ok" % (target.label.name, sources[0].basename))
        args = ctx.actions.args()
        args.add_all([stamp, "--quiet", sources[-1], "--"])
        args.add_all(sources[:-1], before_each = "-include")
        args.add_all(["-std=c++20", "-Wno-deprecated-declarations"])
        args.add_all(_WINDOWS_FLAGS if windows else _linux_flags(toolchain))
        args.add_all([flag for flag in ctx.rule.attr.copts if flag in DDK_COPTS])
        args.add_all(context.quote_includes, before_each = "-iquote")
        args.add_all(context.system_includes, before_each = "-isystem")
        ctx.actions.run_shell(
            inputs = depset(sources + [ctx.file._config] + headers, transitive = [context.headers]),
            outputs = [stamp],
            command = 'clang-tidy-22 "${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [args],
            use_default_shell_env = True,
            mnemonic = "ClangTidy",
            progress_message = "clang-tidy %{label}",
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    toolchains = [_TOOLCHAIN_TYPE],
    attrs = {
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_windows": attr.label(default = "@platforms//os:windows"),
    },
)
