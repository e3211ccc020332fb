"""BPF attribution names a known process and its cgroup."""

import pytest

from tests.harness.guest_disk import WORKLOADS
from tests.harness.guest_machines import LINUX_5_10

PAGES = 20_000
# What a program takes to start.
FAULTS_AT_START = 1000


def faults(row):
    return row["counters"]["page-faults"]["delta"]


def check_attribution(guest, service, unit):
    cpu = guest.machine.cpus - 1
    service.await_attribution()
    cgroup = f"/system.slice/{unit}"
    script = f"""
        mkdir /sys/fs/cgroup{cgroup}
        echo $$ | tee /sys/fs/cgroup{cgroup}/cgroup.procs
        exec {WORKLOADS}/touch_pages {cpu} {PAGES}
    """
    pid = int(guest.run("sh", "-ec", script).stdout)
    service.await_attribution()

    rows = service.ranking("--by", "process", "--cpu", cpu, "--sort", "page-faults")
    (process,) = (row for row in rows if row["pid"] == pid)
    assert (process["name"], process["method"], process["ended"]) == ("touch_pages", "bpf", True)
    assert (process["cgroup"], process["owner"]) == (cgroup, unit)
    assert PAGES <= faults(process) < PAGES + FAULTS_AT_START

    rows = service.ranking("--by", "process", "--cpu", 0, "--sort", "page-faults")
    assert all(faults(row) < FAULTS_AT_START for row in rows if row["pid"] == pid)

    rows = service.ranking("--by", "cgroup", "--sort", "page-faults")
    (group,) = (row for row in rows if row["name"] == cgroup)
    assert group["owner"] == unit
    assert PAGES <= faults(group) < PAGES + FAULTS_AT_START


def test_a_process_that_has_exited_is_named_with_its_cgroup_and_cpu(guest, service):
    check_attribution(guest, service, "known-work.service")


# Before Linux 5.11, BPF's memory counts against the limit on locked memory.
@pytest.mark.on(LINUX_5_10)
def test_a_low_soft_memlock_limit_does_not_lose_bpf(guest, service):
    with service.restarted_with("LimitMEMLOCK=64K:infinity"):
        check_attribution(guest, service, "low-limit.service")


@pytest.mark.on(LINUX_5_10)
def test_a_low_hard_memlock_limit_is_named_as_the_cause(service):
    with service.restarted_with("LimitMEMLOCK=64K"):
        service.await_attribution()
        assert service.ranking("--by", "process")[0]["method"] == "proc"
        (finding,) = (f for f in service.lines("doctor") if f["subject"] == "attribution by CPU")
    assert not finding["ok"] and "locked memory" in finding["detail"]
    assert "LimitMEMLOCK" in str(finding) and "CAP_BPF" not in str(finding)
