"""Options for the code of the Linux probe, which is linked with no C library."""

load("//tools:os.bzl", "per_cpu", "per_os")

NO_LIBC_COPTS = per_os(linux = [
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
]) + per_cpu(
    arm64 = [
        "-mbranch-protection=standard",
        "-mno-outline-atomics",
    ],
    x86_64 = [],
)
