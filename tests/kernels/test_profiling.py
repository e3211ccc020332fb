"""Function timing and thread profiling, by their counts."""

import re

import pytest

from tests.harness.guest_disk import PRODUCT, WORKLOADS
from tests.harness.guest_machines import ARM64
from tests.harness.profiled import Profiled

WITH_LIBRARY = ["env", f"LD_LIBRARY_PATH={PRODUCT}/lib"]


def test_function_timing_counts_calls_exactly(guest, service):
    orders = ["known", "known", "recurse", "escape", "threads"]
    guest.run(*WITH_LIBRARY, WORKLOADS / "timed", *orders)
    edges = Profiled(service).edges("--process", "timed")
    assert edges["main", "work::Known()"] == [2]
    assert edges["work::TwoSites()", "work::Leaf()"] == [6, 10]
    assert edges["work::Dispatch()", "work::Other()"] == [40]
    assert edges["a scope", "work::Leaf()"] == [26]
    assert sum(edges["work::Fibonacci(int)", "work::Fibonacci(int)"]) == 21890
    # These come after a longjmp or an exception has skipped a function's end.
    assert sum(edges["work::Passed()", "work::Jumper()"]) == 100
    assert sum(edges["work::Escapes()", "work::Leaf()"]) == 100
    assert edges[None, "work::Worker(void*)"] == [64]
    assert edges["work::Worker(void*)", "work::Leaf()"] == [640_000]


def profile_thread(guest, service, counter, *orders):
    """What `threaded` reads of itself, the service's view of it, and its status in /proc."""
    command = [*WITH_LIBRARY, WORKLOADS / "threaded", f"counter={counter}", "enable"]
    with guest.started(*command, *orders, "wait") as program:
        assert program.read_line() == "0"
        readings = [line.split() for line in iter(program.read_line, "ready")]
        (thread,) = guest.eventually(lambda: service.lines("threads", "--pid", program.pid))
        return readings, thread, guest.read(f"/proc/{program.pid}/status")


def test_a_thread_counts_its_switches_and_faults(guest, service):
    orders = ["sleep", "read", "touch", "read"]
    (slept, touched), thread, status = profile_thread(guest, service, "page-faults", *orders)
    by_kernel = sum(map(int, re.findall(r"ctxt_switches:\s+(\d+)", status)))
    assert 90 <= int(slept[1]) <= int(touched[1]) <= by_kernel
    assert 1000 <= int(touched[5]) - int(slept[5]) < 1100
    assert thread["context_switches"] == {"value": int(touched[1])}
    assert thread["counters"]["page-faults"] == {"value": int(touched[5])}
    assert "blocked" in thread["wait_reasons"]["value"]


@pytest.mark.on(ARM64)
def test_a_thread_counts_its_instructions_and_cycles(guest, service):
    orders = ["read", "read", "touch", "read"]
    readings, thread, _ = profile_thread(guest, service, "instructions", *orders)
    for column in (3, 5):
        first, idle, busy = (int(reading[column]) for reading in readings)
        # Each of the 1,000 allocations takes more than 100.
        assert first < idle < busy - 100_000
    assert thread["counters"]["instructions"] == {"value": int(readings[-1][5])}


@pytest.mark.on(ARM64)
@pytest.mark.parametrize("counter", ["cache-misses", "r0003"])
def test_what_the_core_lacks_is_absent_for_a_thread_and_never_zero(guest, service, counter):
    (reading,), thread, _ = profile_thread(guest, service, counter, "read")
    assert reading[5] == "absent1"
    assert thread["counters"][counter]["absent"]["reason"] == "unsupported"
