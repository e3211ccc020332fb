load("//tools:os.bzl", "LINUX")

package(default_visibility = ["//:__pkg__"])

exports_files(["wine"])

cc_binary(
    name = "libthread_exit.so",
    srcs = ["thread_exit_linux.cc"],
    # A signal's handler calls it, so nothing may be left to resolve.
    linkopts = ["-Wl,-z,now"],
    linkshared = True,
    target_compatible_with = LINUX,
)
