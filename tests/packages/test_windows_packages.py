"""The MSI and the zip, under Wine."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness.packages import PACKAGES, older_packages
from tests.harness.programs import LINUX, WINDOWS, System, eventually, run

CORECAST = LINUX.program("corecast")
MACHINE_ENVIRONMENT = r"HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Environment"
PERFMON = r"HKLM\SYSTEM\CurrentControlSet\Services\corecast\Performance"


def drive(path):
    return Path(os.environ["WINEPREFIX"], "drive_c", path)


def msiexec(action, folder, *properties, **options):
    return run(
        "wine",
        "msiexec",
        action,
        WINDOWS.path(next(folder.glob("*.msi"))),
        "/qn",
        *properties,
        **options,
    )


def service_state():
    return run("wine", "sc", "query", "corecast", status=None).stdout


def system_path():
    return run("wine", "reg", "query", MACHINE_ENVIRONMENT, "/v", "PATH").stdout


def free_addresses(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]


@pytest.fixture
def newer():
    return PACKAGES


@pytest.fixture
def older():
    return older_packages()


@pytest.fixture
def pki(tmp_path):
    folder = tmp_path / "my pki"
    run(*CORECAST, "certs", "init", folder)
    run(*CORECAST, "certs", "issue", folder, "localhost", "--role", "host")
    run(*CORECAST, "certs", "issue", folder, "me", "--role", "operator")
    return folder


def test_the_msi_installs_upgrades_changes_and_uninstalls(older, newer, pki):
    def cli(address, *words, status=0):
        files = ["--tls-cert", pki / "me.crt", "--tls-key", pki / "me.key"]
        command = [*CORECAST, "-H", address, *files, "--tls-ca", pki / "ca.crt", *words]
        result = run(*command, status=status)
        return result.stdout + result.stderr

    def assert_serves(address):
        eventually(lambda: "RUNNING" in service_state())
        assert "hook:Kept" in cli(address, "watch", "--count", 1)
        assert "limits.hooks" in cli(address, "hook", "add", "Another", status=1)

    first, second = free_addresses(2)
    (pki / "service.toml").write_text("[limits]\nhooks = 1\n")
    files = {"TLS_CERT": "localhost.crt", "TLS_KEY": "localhost.key", "TLS_CA": "ca.crt"}
    files["CONFIG"] = "service.toml"
    msiexec(
        "/i", older, f"LISTEN={first}", *(f"{k}={WINDOWS.path(pki / v)}" for k, v in files.items())
    )
    eventually(lambda: "RUNNING" in service_state())
    cli(first, "hook", "add", "Kept")
    assert_serves(first)
    assert r"C:\Program Files\Corecast" in system_path()
    assert r"Corecast\corecast_perfmon.dll" in run("wine", "reg", "query", PERFMON).stdout

    service = drive("Program Files/Corecast/corecastd.exe")
    assert b"configuration is older" in service.read_bytes()
    msiexec("/i", newer)
    assert b"configuration is valid" in service.read_bytes()
    assert_serves(first)
    assert run("wine", "uninstaller", "--list").stdout.count("Corecast") == 1
    assert system_path().count("Corecast") == 1
    assert msiexec("/i", older, status=None).returncode != 0
    assert_serves(first)

    msiexec("/i", newer, "REINSTALL=ALL", f"LISTEN={second}")
    assert_serves(second)

    msiexec("/x", newer)
    assert "STATE" not in service_state()
    assert not drive("Program Files/Corecast").exists()
    assert "Corecast" not in system_path()
    assert drive("ProgramData/Corecast/standing.json").exists()


def test_the_msi_refuses_an_open_address_without_tls(newer):
    assert msiexec("/i", newer, "LISTEN=0.0.0.0", status=None).returncode != 0
    assert "STATE" not in service_state()


def test_the_zip_runs_where_it_is_unpacked(newer, tmp_path):
    run("unzip", "-q", next(newer.glob("*.zip")), "-d", tmp_path)
    (folder,) = tmp_path.glob("corecast-*")
    built = {file.relative_to(WINDOWS.folder) for file in WINDOWS.folder.rglob("*")}
    assert built <= {file.relative_to(folder) for file in folder.rglob("*")}
    assert "OpenSSL" in (folder / "THIRD-PARTY-NOTICES.txt").read_text()
    with System(["wine"], folder, ".exe").service(tmp_path / "state") as service:
        service.cli("hook", "add", "GetStdHandle")
        service.cli("run", "--", "cmd", "/c", "echo", "hello")
        assert service.calls("GetStdHandle") > 0
