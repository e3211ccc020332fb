"""Function timing and thread profiling under Wine, which lacks EnableThreadProfiling."""

import pytest

from tests.harness.profiled import Profiled, lines_until_ready
from tests.harness.programs import LINUX, WINDOWS, eventually
from tests.profiling_cases import ProfilingCases

UNSUPPORTED, DENIED, NOT_COUNTED = "absent1", "absent2", "absent3"


class TestOnWindows(ProfilingCases):
    system = WINDOWS


@pytest.fixture
def lab(tmp_path):
    with WINDOWS.service(tmp_path / "state") as service:
        yield Profiled(service)


def test_what_this_windows_cannot_give_is_absent(lab):
    read = lab.run("threaded", "counter=pmc0", "enable", "read").stdout.splitlines()[1]
    status, switches, waits, cycles, cpu_ns, counter = read.split()
    assert status == "0" and cpu_ns.isdigit()
    assert switches == waits == cycles == counter == UNSUPPORTED


def test_the_systems_figures_reach_the_program_and_the_linux_cli(lab):
    counters = [f"counter={name}" for name in ("pmc3", "pmc1", "pmc0", "cycles")]
    orders = [lab.plugin("stand_in"), *counters, "enable", "read", "read", "wait"]
    with lab.started("threaded", *orders) as program:
        _, switches, waits, cycles, _, *counts = lines_until_ready(program)[2].split()
        (thread,) = eventually(lambda: lab.service.via(LINUX).lines("threads"))
    assert (switches, waits, cycles) == ("20", str(1 << 5), "10000000000")
    assert counts == ["8000", NOT_COUNTED, "2000", UNSUPPORTED]
    assert thread["wait_reasons"] == {"value": ["delay", "suspended"]}
    assert thread["cycles"] == {"value": 10**10}
    why = {"reason": "not_counted", "detail": "no hardware counter has been counting it"}
    assert thread["counters"]["pmc1"] == {"value": None, "absent": why}
    assert thread["user"].startswith("S-1-5-")


def test_refused_counters_leave_the_rest(lab):
    printed = lab.run("threaded", lab.plugin("stand_in"), "counter=pmc15", "enable", "read").stdout
    read = printed.splitlines()[1].split()
    assert (read[1], read[-1]) == ("10", DENIED)


def test_a_thread_that_ends_is_disabled_on_that_thread(lab):
    assert lab.run("threaded", lab.plugin("stand_in"), "thread").stderr.count("disabled") == 1
