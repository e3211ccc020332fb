load("//tools:cc.bzl", "cc_library", "cc_test")
load("//tools:os.bzl", "LINUX")

cc_library(
    name = "fake_kernel",
    testonly = True,
    hdrs = ["fake_kernel.h"],
    target_compatible_with = LINUX,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//agent/sources/perf",
        "//tests/unit:fakes",
    ],
)

cc_library(
    name = "sysfs_fixtures",
    testonly = True,
    hdrs = ["sysfs_fixtures.h"],
    deps = ["//tests/unit:fakes"],
)

cc_test(
    name = "perf_source_test",
    size = "small",
    srcs = ["perf_source_test.cc"],
    # A model that libpfm4 doesn't know.
    env = {"LIBPFM_FORCE_PMU": "ix86arch"},
    target_compatible_with = LINUX,
    deps = [
        ":fake_kernel",
        ":sysfs_fixtures",
        "//agent/sources/perf",
    ],
)

cc_test(
    name = "arm_events_test",
    size = "small",
    srcs = ["arm_events_test.cc"],
    target_compatible_with = LINUX,
    deps = [
        ":sysfs_fixtures",
        "//common:arm_events",
    ],
)

cc_library(
    name = "encoding_tests",
    testonly = True,
    srcs = ["encoding_test.cc"],
    target_compatible_with = LINUX,
    deps = [
        ":sysfs_fixtures",
        "//agent/sources/perf",
        "//third_party:libpfm",
    ],
    alwayslink = True,
)

# libpfm4 takes on one model for the life of a process, and has only its own processor's.
[
    cc_test(
        name = vendor.lower() + "_encoding_test",
        size = "small",
        args = ["--gtest_filter=%s.*" % vendor],
        env = {"LIBPFM_FORCE_PMU": model},
        target_compatible_with = LINUX + ["@platforms//cpu:" + cpu],
        deps = [":encoding_tests"],
    )
    for vendor, model, cpu in [
        ("Intel", "skl", "x86_64"),
        ("GraniteRapids", "gnr", "x86_64"),
        ("GoldenCove", "adl_glc", "x86_64"),
        ("Gracemont", "adl_grt", "x86_64"),
        ("Amd", "amd64_fam19h_zen3", "x86_64"),
        ("Zen5", "amd64_fam1ah_zen5", "x86_64"),
        ("Neoverse", "arm_n1", "aarch64"),
    ]
]
