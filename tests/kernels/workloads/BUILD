load("//tools:os.bzl", "LINUX")

# Known work that only the guests need. They have tests/workloads too.
package(default_visibility = ["//:__pkg__"])

cc_binary(
    name = "getsid",
    srcs = ["getsid_linux.cc"],
    target_compatible_with = LINUX,
)

cc_binary(
    name = "loop",
    srcs = ["loop_arm64.cc"],
    target_compatible_with = LINUX + ["@platforms//cpu:aarch64"],
)
