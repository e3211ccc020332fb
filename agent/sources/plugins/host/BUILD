load("//tools:cc.bzl", "cc_binary")
load("//tools:os.bzl", "os_srcs", "per_os")

# One runs for each plugin, so it uses only the C++ runtime and the OS.
cc_binary(
    name = "corecast-plugin-host",
    srcs = [
        "host.cc",
        "system.h",
    ] + os_srcs("system"),
    linkopts = per_os(
        # A plugin gets the system's own C++ runtime, and none of the bundled libraries.
        linux = [
            "-l:libstdc++.a",
            "-static-libgcc",
            "-Wl,--exclude-libs,ALL",
        ],
        windows = ["-municode"],
    ),
    visibility = ["//visibility:public"],
    deps = [
        "//agent/sources/plugins:wire",
        "//common/plugin_sdk",
    ],
)
