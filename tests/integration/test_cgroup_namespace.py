"""A service in a private cgroup namespace, as in a pod, names the host's cgroups."""

import os
import shlex
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.attribution import counts, rank, refusal, rows_of, watching
from tests.harness.programs import LINUX, System, eventually, read_line, run, started

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="cgroups and namespaces need root")

UID = str(uuid.uuid4())
TOP = f"/corecast-test-{os.getpid()}"
OWN = f"{TOP}/own/container"
POD = f"{TOP}/pod{UID}"
# As a container runtime leaves them. Each follows `unshare --cgroup --mount`.
OWN_MOUNT = "umount -l /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup"
OWN_PIDS = ["unshare", "--pid", "--mount-proc", "--fork", "--kill-child"]
SPIN = "while :; do :; done"
MOUNTS = {
    "the host's": "true",
    "the host's elsewhere": f'mount --rbind /sys/fs/cgroup "$0"; {OWN_MOUNT}',
}


@pytest.fixture(scope="module")
def hierarchies():
    """The folders of version 2, and of version 1's cpu controller, with the test's cgroups."""
    folders = [
        *run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET", status=None).stdout.split()[:1],
        *run("findmnt", "-nt", "cgroup", "-O", "cpu", "-o", "TARGET", status=None).stdout.split()[
            :1
        ],
    ]
    assert folders
    with ExitStack() as cleanup:
        for folder in folders:
            for path in (TOP, f"{TOP}/own", OWN, POD):
                Path(folder + path).mkdir()
                cleanup.callback(remove, Path(folder + path))
        yield folders


def remove(cgroup):
    eventually(lambda: not (cgroup / "cgroup.procs").read_text())
    cgroup.rmdir()


def within(hierarchies, path):
    joins = "".join(f"echo $$ >{folder}{path}/cgroup.procs; " for folder in hierarchies)
    return ["sh", "-ec", joins + 'exec "$@"', "sh"]


def contained(hierarchies, mounts, tmp_path, *launcher):
    (tmp_path / "host cgroups").mkdir()
    mounting = ["sh", "-ec", f'{mounts}; exec "$@"', tmp_path / "host cgroups"]
    unshare = ["unshare", "--cgroup", "--mount"]
    return System([*within(hierarchies, OWN), *unshare, *mounting, *launcher], LINUX.folder)


# Without capabilities it can't look at the mounts of process 1.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@pytest.mark.parametrize(
    "mounts, launcher, method",
    [
        ("the host's", [], "bpf"),
        ("the host's elsewhere", POWERLESS, "proc"),
    ],
)
def test_a_pod_has_its_host_path(hierarchies, tmp_path, mounts, launcher, method):
    system = contained(hierarchies, MOUNTS[mounts], tmp_path, *launcher)
    with started(*within(hierarchies, POD), "sh", "-c", "echo; " + SPIN) as process:
        read_line(process.stdout)
        with system.service(tmp_path / "state") as service:
            (row,) = eventually(lambda: rows_of(rank(service, scope="SCOPE_CGROUP"), name=POD))
            assert row["entity"]["owner"] == "pod:" + UID and counts(row)["cpu-time"] > 0
            ranking = rank(service)
            with watching(service, subject={"pid": service.process.pid}) as stream:
                assert next(stream)["cpu-time"]["entities"][0]["cgroup"] == OWN
            with watching(service, subject={"cgroup": TOP}) as stream:
                while int(next(stream)["cpu-time"]["totals"][0]) == 0:
                    pass
    assert ranking["method"] == method
    assert rows_of(ranking, pid=process.pid)[0]["entity"]["cgroup"] == POD


def test_with_only_its_own_mount_it_uses_that_of_process_1(hierarchies, tmp_path):
    """Here a shell stands in for the host's process 1, which a security module may guard."""
    pod = shlex.join([*within(hierarchies, POD), "sh", "-c", SPIN])
    init = [*OWN_PIDS, "sh", "-c", f'{pod} & "$@"; exit', "sh"]
    system = System([*init, *contained(hierarchies, OWN_MOUNT, tmp_path).launcher], LINUX.folder)
    with system.service(tmp_path / "state") as service:
        (row,) = eventually(lambda: rows_of(rank(service, scope="SCOPE_CGROUP"), name=POD))
    assert row["entity"]["owner"] == "pod:" + UID and counts(row)["cpu-time"] > 0


def test_a_container_with_no_view_of_the_host_is_not_passed_off_as_it(hierarchies, tmp_path):
    with contained(hierarchies, OWN_MOUNT, tmp_path, *OWN_PIDS).service(tmp_path / "s") as service:
        ranking = rank(service)
        assert "mount the host's" in refusal(service, "RankActivity", scope="SCOPE_CGROUP")
    assert "--pid=host" in ranking["caveat"]
    assert ranking["rows"] and not any("cgroup" in row["entity"] for row in ranking["rows"])


@pytest.mark.parametrize("launcher, method", [([], "bpf"), (POWERLESS, "proc")])
def test_cgroups_that_are_mounted_later_need_no_restart(hierarchies, tmp_path, launcher, method):
    hide = "mount -t tmpfs none /proc/1; mount -t tmpfs corecast-cover /sys/fs/cgroup"
    system = contained(hierarchies, hide, tmp_path, *launcher)
    with started(*within(hierarchies, POD), "sh", "-c", SPIN):
        with system.service(tmp_path / "state") as service:
            assert "mount the host's" in refusal(service, "RankActivity", scope="SCOPE_CGROUP")
            run("nsenter", "--mount", "--target", service.process.pid, "umount", "corecast-cover")
            top = service.command("top", "--by", "cgroup", "--since", "2s", "--format", "jsonl")
            eventually(lambda: POD in run(*top, status=None).stdout)
            assert rank(service)["method"] == method
