"""Lets the build, not the preprocessor, choose the operating system and the processor."""

LINUX = ["@platforms//os:linux"]
WINDOWS = ["@platforms//os:windows"]

def per_os(linux = [], windows = []):
    return select({LINUX[0]: linux, WINDOWS[0]: windows})

def per_cpu(x86_64 = [], arm64 = []):
    return select({"@platforms//cpu:x86_64": x86_64, "@platforms//cpu:aarch64": arm64})

def os_srcs(*stems):
    """STEM_linux.cc or STEM_windows.cc for each stem."""
    return per_os(
        linux = [stem + "_linux.cc" for stem in stems],
        windows = [stem + "_windows.cc" for stem in stems],
    )
