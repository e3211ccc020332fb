"""Many subscribers at once, and what a process costs."""

import json
import resource
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness.programs import read_line, started, workload


def allow_many_files() -> None:
    """For this process, and those that it starts."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond. The clock is clock_getcpuclockid's."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def descriptors(pid: int) -> int:
    """Without pipes: the service makes none, and TSan opens two when it first needs a symbol."""
    return sum(not link.is_fifo() for link in Path(f"/proc/{pid}/fd").iterdir())


@dataclass(frozen=True)
class Load:
    process: subprocess.Popen[bytes]

    def totals(self, save_message: Path | str = "") -> Counter[str]:
        """The fields of Totals in tests/bench/load_client.cc."""
        assert self.process.stdin is not None
        self.process.stdin.write(f"{save_message}\n".encode())
        return Counter(json.loads(read_line(self.process.stdout)))


@contextmanager
def subscribers(
    address: str, count: int, request: str, token: str = "", **options: Any
) -> Iterator[Load]:
    """Once each has a snapshot. `request` is a SubscribeRequest in text format."""
    with started(workload("load_client"), address, count, request, token, **options) as process:
        assert read_line(process.stdout) == "ready"
        load = Load(process)
        assert load.totals()["ended"] == 0
        yield load
