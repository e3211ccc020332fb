platform(
    name = "arm64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

[
    config_setting(
        name = "is_" + cpu,
        constraint_values = [
            "@platforms//cpu:" + cpu,
            "@platforms//os:linux",
        ],
        visibility = ["//:__subpackages__"],
    )
    for cpu in [
        "aarch64",
        "x86_64",
    ]
]
