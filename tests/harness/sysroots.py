"""The pinned compilers, and the glibc 2.28 that they link with."""

import os
from pathlib import Path


def compiler(processor: str) -> Path:
    return _compilers() / f"bin/{processor}-conda-linux-gnu-gcc"


def sysroot(processor: str) -> Path:
    return _compilers() / f"{processor}-conda-linux-gnu/sysroot"


def _compilers() -> Path:
    return Path(os.environ["CORECAST_LINUX_DEPS"]) / "compilers"
