load("//tools:cc.bzl", "cc_library")
load("//tools:os.bzl", "LINUX", "os_srcs", "per_cpu", "per_os")
load(":copts.bzl", "NO_LIBC_COPTS")

# What a probe shares, and how it is taken in: by the service, and by `corecast stat`.
package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "segment",
    hdrs = [
        "layout.h",
        "segment.h",
    ],
)

# For the probe and the profiling library, inside other people's programs.
cc_library(
    name = "in_program",
    srcs = ["sealing_linux.cc"] + per_cpu(
        arm64 = ["system_call_arm64_linux.cc"],
        x86_64 = ["system_call_x86_64_linux.cc"],
    ),
    hdrs = [
        "sealing_linux.h",
        "system_call_linux.h",
    ],
    copts = NO_LIBC_COPTS + ["-fno-exceptions"],
    target_compatible_with = LINUX,
)

cc_library(
    name = "process_exit",
    srcs = ["process_exit_linux.cc"],
    hdrs = ["process_exit_linux.h"],
    target_compatible_with = LINUX,
    deps = ["//common"],
)

cc_library(
    name = "probes",
    srcs = ["segment_reader.cc"] + os_srcs(
        "listener",
        "running_probes",
    ),
    hdrs = [
        "listener.h",
        "segment_reader.h",
    ] + per_os(
        linux = ["running_probes_linux.h"],
        windows = ["running_probes_windows.h"],
    ),
    deps = [
        ":segment",
        "//common",
        "//common:probe_endpoint",
    ] + per_os(linux = [":process_exit"]),
)

cc_library(
    name = "demangle",
    srcs = ["demangle.cc"] + os_srcs("demangle"),
    hdrs = ["demangle.h"],
    # Only the archive has the demangler that can be stopped. All else comes from the shared library.
    linkopts = per_os(linux = [
        "-lstdc++",
        "-l:libsupc++.a",
    ]),
    deps = ["//third_party:abseil"],
)
