"""What a guest boots from: Debian's systemd, with the tarball and the workloads installed."""

import shutil
import subprocess
from pathlib import Path

from tests.harness.programs import run

BOOT = Path(__file__).resolve().parents[1] / "kernels/boot"

# In the guest.
PRODUCT = Path("/opt/corecast")
WORKLOADS = Path("/opt/workloads")

# What Debian's maintainer scripts and installer would have written.
_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hostname": "guest\n",
    "etc/machine-id": "1" * 32 + "\n",
}
# Units that no test needs, each of which costs seconds under emulation.
_MASKED = (
    "dev-hugepages.mount dev-mqueue.mount kmod-static-nodes.service ldconfig.service "
    "modprobe@.service proc-sys-fs-binfmt_misc.automount systemd-binfmt.service "
    "systemd-firstboot.service systemd-journal-catalog-update.service "
    "systemd-journal-flush.service systemd-modules-load.service systemd-random-seed.service "
    "systemd-tmpfiles-setup-dev.service systemd-tmpfiles-setup-dev-early.service "
    "systemd-tmpfiles-setup.service systemd-update-utmp.service"
).split()


def make_initramfs(image: Path, output: Path) -> None:
    tree = output.with_suffix(".tree")
    shutil.copytree(image / "modules", tree / "modules")
    shutil.copy(image / "root/bin/busybox", tree)
    shutil.copy(BOOT / "init", tree)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    pack = ["cpio", "--quiet", "--create", "--format=newc", "--owner=0:0", "-O", str(output)]
    subprocess.run(pack, input=names, text=True, cwd=tree, check=True)
    shutil.rmtree(tree)


def make_disk(image: Path, tarball: Path, workloads: Path, output: Path) -> None:
    root = output.with_suffix(".tree")
    run("cp", "-a", image / "root", root)
    _set_up_system(root)
    _install(tarball, root)
    shutil.copytree(workloads, root / WORKLOADS.relative_to("/"))
    # Under fakeroot, every file seems to be root's.
    run("fakeroot", "/sbin/mke2fs", "-t", "ext4", "-O", "^has_journal", "-d", root, output, "1G")
    shutil.rmtree(root)


def _set_up_system(root: Path) -> None:
    for folder in "dev proc sys run root tmp var/tmp opt/busybox".split():
        (root / folder).mkdir(parents=True, exist_ok=True)
    for folder in ("tmp", "var/tmp"):
        (root / folder).chmod(0o1777)
    for name, text in _FILES.items():
        (root / name).write_text(text)
    shutil.rmtree(root / "usr/lib/systemd/system-generators")  # They slow every reload.
    units = root / "etc/systemd/system"
    for name in _MASKED:
        (units / name).symlink_to("/dev/null")
    for name in ("commands.service", "tests.target"):
        shutil.copy(BOOT / name, units)


def _install(tarball: Path, root: Path) -> None:
    product = root / PRODUCT.relative_to("/")
    product.mkdir()
    run("tar", "--extract", "--strip-components=1", "--file", tarball, "--directory", product)
    for name in ("corecast", "corecastd"):
        (root / "usr/bin" / name).symlink_to(PRODUCT / "bin" / name)
    shutil.copytree(product / "etc/corecast", root / "etc/corecast")
    for file in ("lib/systemd/system/corecast.service", "lib/sysusers.d/corecast.conf"):
        shutil.copy(product / file, root / "usr" / file)
