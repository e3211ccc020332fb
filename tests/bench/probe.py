"""What the probe costs at a program's start, and with two threads. Exits with 1 on a miss."""

import os
import statistics
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tests.harness.programs import (
    DIST,
    LINUX,
    WINDOWS,
    Service,
    Word,
    eventually,
    read_line,
    run,
    started,
    workload,
)

PYTHON = ["/usr/bin/python3", "-c", "pass"]
STARTS = 200
CALLS = 500_000
NEIGHBOURS_CALLS = 200_000_000
RUNS_PER_RACE = 21  # As in calls.cc.
ROUNDS = 31
# Two measurements of the same thing differ by up to this much.
NOISE = 1.1


class Start(NamedTuple):
    elapsed_ms: float
    cpu_ms: float


def time_start(command: Sequence[Word], variables: Mapping[str, str]) -> Start:
    words = [str(word) for word in command]
    environment = {**os.environ, **variables}
    before = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, environment), 0)
    elapsed = time.perf_counter() - before
    assert status == 0
    return Start(1000 * elapsed, 1000 * (usage.ru_utime + usage.ru_stime))


def time_starts(service: Service) -> list[Start]:
    """Medians: plain and with the probe, which take turns, and then through `corecast run`."""
    service.cli("hook", "add", "getenv", "--process", "python3")
    probe = {
        # A copy, since this can't hold a space, and the checkout's path may.
        "LD_PRELOAD": str(shutil.copy(DIST / "linux/lib/libcorecast_probe.so", service.state)),
        "CORECAST_PROBE_ENDPOINT": "corecast-probe-" + service.address.split(":")[1],
    }
    time_start(PYTHON, probe)
    each = eventually(lambda: service.calls("getenv"))
    rounds = [(time_start(PYTHON, {}), time_start(PYTHON, probe)) for _ in range(STARTS)]
    assert service.calls("getenv") == each * (STARTS + 1)
    through_run = [time_start(service.command("run", "--", *PYTHON), {}) for _ in range(20)]
    return [
        Start(*(statistics.median(times) for times in zip(*starts)))
        for starts in (*zip(*rounds), through_run)
    ]


class Race(NamedTuple):
    """The nanoseconds of one call."""

    alone: float
    beside_a_process: float
    beside_a_thread: float
    unhooked_alone: float
    unhooked_beside_a_thread: float


def time_races(service: Service, program: Path) -> Race:
    """Two virtual CPUs may share a core. To tell that from contention in the probe, one thread
    also runs beside another process, which does the same but shares no memory with it."""
    service.cli("hook", "add", "Step")
    path = service.client.path(program)
    probed = [*service.command("run", "--"), path]
    plain = [*service.client.launcher, path]

    def race(command: Sequence[Word], threads: int) -> float:
        return float(run(*command, f"threads={threads}", f"race={CALLS}").stdout)

    def race_beside_a_process() -> float:
        with started(*probed, "pin=1", "echo=ready", f"calls={NEIGHBOURS_CALLS}") as neighbour:
            assert read_line(neighbour.stdout) == "ready"
            nanoseconds = race(probed, 1)
            assert neighbour.wait() == 0
        return nanoseconds

    rounds = [
        (race(probed, 1), race_beside_a_process(), race(probed, 2), race(plain, 1), race(plain, 2))
        for _ in range(ROUNDS)
    ]
    assert service.calls("Step") == ROUNDS * (4 * RUNS_PER_RACE * CALLS + NEIGHBOURS_CALLS)
    return Race(*(statistics.median(times) for times in zip(*rounds)))


def main() -> int:
    verdicts = []

    def report(name: str, figure: str, target: str = "", met: bool = True) -> None:
        verdicts.append(met)
        verdict = f"{target}: {'met' if met else 'MISSED'}" if target else ""
        print(f"{name:<40}{figure:>10}  {verdict}".rstrip(), flush=True)

    with tempfile.TemporaryDirectory() as state, LINUX.service(Path(state)) as service:
        starts = time_starts(service)
    for clock, (plain, probed, through_run) in zip(("elapsed", "CPU"), zip(*starts)):
        print(f"\npython3 -c pass, {clock} time")
        report("plain", f"{plain:.2f} ms")
        report("under the probe", f"{probed:.2f} ms")
        report("slower by", f"{probed / plain - 1:.1%}", "at most 20%", probed <= 1.2 * plain)
        report("with the start of `corecast run` itself", f"{through_run:.2f} ms")

    print("\nA hooked call, on one of two CPUs")
    for name, system, program in (("Linux", LINUX, "calls"), ("Wine", WINDOWS, "calls_win.exe")):
        with tempfile.TemporaryDirectory() as state, system.service(Path(state)) as service:
            race = time_races(service, workload(program))
        for field, nanoseconds in race._asdict().items():
            report(f"{name}, {field.replace('_', ' ')}", f"{nanoseconds:.2f} ns")
        for peer, nanoseconds in (("alone", race.alone), ("a process", race.beside_a_process)):
            ratio = race.beside_a_thread / nanoseconds
            report(f"{name}, a thread / {peer}", f"{ratio:.2f}", "1, within 10%", ratio <= NOISE)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
