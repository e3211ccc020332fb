"""Mutual TLS and roles. tests/wine runs the same checks against the Windows programs."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.harness.company_ca import CLIENT, DAY_S, HOST, CompanyCa, TlsFiles, make_request
from tests.harness.http2 import Http2
from tests.harness.programs import LINUX, TIMEOUT_S, eventually, read_line, run, started

pytestmark = pytest.mark.waits

ADD_HOOK = ["-d", '{"hook": {"function": "Step"}}', "corecast.v1.CorecastService/AddHook"]


def openssl_context(who):
    context = ssl.create_default_context(cafile=who.ca)
    context.set_alpn_protocols(["h2"])
    if who.cert:
        context.load_cert_chain(who.cert, who.key)
    return context


class Secured:
    """A running service with TLS, and the ways to reach it."""

    def __init__(self, service, folder):
        self.service = service
        self.system = service.client
        self.folder = folder

    def command(self, who, *words):
        return self.service.as_reader().command(*(who.flags(self.system) if who else []), *words)

    def cli(self, who, *words, status=0):
        return run(*self.command(who, *words), status=status)

    def role(self, who):
        result = self.cli(who, "info", "--format", "jsonl", status=None)
        return json.loads(result.stdout)["role"] if result.returncode == 0 else None

    def refusal(self, who, *words):
        result = self.cli(who, *(words or ["watch", "--count", "1"]), status=1)
        assert result.stdout == ""
        return result.stderr

    def grpcurl(self, who, *words, status=0):
        own = ["-cert", who.cert, "-key", who.key] if who.cert else []
        options = ["-cacert", who.ca, *own, *words[:-1]]
        return run(os.environ["GRPCURL"], *options, self.service.address, words[-1], status=status)

    @contextmanager
    def connection(self, context, session=None):
        host, port = self.service.address.split(":")
        with socket.create_connection((host, port), TIMEOUT_S) as plain:
            with context.wrap_socket(plain, server_hostname=host, session=session) as tls:
                yield tls

    def answers_openssl(self, who):
        """Whether the service begins to speak HTTP/2, which it does only after a handshake."""
        with self.connection(openssl_context(who)) as tls:
            try:
                return tls.recv(1) != b""
            except (ssl.SSLError, ConnectionError):
                return False

    def serial_shown(self, who):
        shown = run(
            *("openssl", "s_client", "-connect", self.service.address, "-alpn", "h2"),
            *("-cert", who.cert, "-key", who.key, "-CAfile", who.ca, "-verify_return_error"),
        ).stdout
        (self.folder / "shown.crt").write_text(shown)
        return replace(who, cert=self.folder / "shown.crt").serial()

    @contextmanager
    def watching(self, who, *words):
        command = self.command(who, "watch", "--format", "jsonl", *words)
        with started(*command, stderr=subprocess.PIPE) as watch:
            assert read_line(watch.stdout).startswith("{")
            yield watch

    def configure(self, lists):
        (self.folder / "config.toml").write_text(f"[access]\n{lists}\n")

    def log(self):
        return (self.folder / "log").read_text()

    def await_log(self, text, times=1):
        eventually(lambda: self.log().count(text) >= times)


def last_words(watch):
    """Waits for a watch to fail."""
    stderr = watch.communicate(timeout=TIMEOUT_S)[1].decode()
    assert watch.returncode == 1, stderr
    return stderr


class TlsChecks:
    system = LINUX

    def certs(self, command, folder, *words, status=0):
        program = self.system.program("corecast")
        return run(*program, "certs", command, self.system.path(folder), *words, status=status)

    @contextmanager
    def serve(self, folder, host, lists=""):
        """With copies of the host's files, in `folder` as host.crt, host.key and ca.crt."""
        own = TlsFiles.of(folder, "host")
        for part in ("cert", "key", "ca"):
            shutil.copy(getattr(host, part), getattr(own, part))
        (folder / "config.toml").write_text(f"[access]\n{lists}\n")
        flags = ["--config", self.system.path(folder / "config.toml")]
        with open(folder / "log", "wb") as log, self.system.service(
            folder / "state", *flags, *own.flags(self.system), stderr=log
        ) as service:
            yield Secured(service, folder)

    @pytest.fixture(scope="class")
    def pki(self, tmp_path_factory):
        folder = tmp_path_factory.mktemp("pki") / "certs földer"
        self.certs("init", folder)
        self.certs("issue", folder, "db1", "--role", "host", "--san", "127.0.0.1")
        for role in ("reader", "operator"):
            self.certs("issue", folder, role, "--role", role)
        return lambda name: TlsFiles.of(folder, name)

    @pytest.fixture
    def company(self, tmp_path):
        return CompanyCa(tmp_path / "company")

    @pytest.fixture
    def secured(self, pki, tmp_path):
        with self.serve(tmp_path, pki("db1")) as running:
            yield running

    def test_a_reader_streams_and_an_operator_changes(self, secured, pki):
        reader, operator = pki("reader"), pki("operator")
        watch = ["watch", "--count", "1", "--format", "jsonl", "--interval"]
        lines = secured.cli(reader, *watch, "100ms").stdout.splitlines()
        assert json.loads(lines[-1])["counters"]["idle-time"]["total"][0] > 0
        assert (secured.role(reader), secured.role(operator)) == ("reader", "operator")
        for change in (["hook", "add", "Step"], ["hook", "remove", "Step"]):
            assert re.search("only an operator .* is a reader", secured.refusal(reader, *change))
            secured.cli(operator, *change)
        assert "operator" in secured.refusal(reader, *watch, "10ms")
        secured.cli(operator, *watch, "10ms")

    def test_grpcurl_gets_the_same_roles_whatever_token_it_sends(self, secured, pki):
        token = (secured.service.state / "operator.token").read_text().strip()
        bearer = ["-H", f"authorization: Bearer {token}"]
        refused = secured.grpcurl(pki("reader"), *bearer, *ADD_HOOK, status=None)
        assert "PermissionDenied" in refused.stderr
        added = secured.grpcurl(pki("operator"), *ADD_HOOK)
        assert json.loads(added.stdout)["status"]["column"] == "hook:Step"

    def test_each_bad_certificate_is_refused_and_named(self, company, tmp_path):
        host, good = company.issue("host", HOST), company.issue("good")
        foreign = replace(CompanyCa(tmp_path / "other").issue("foreign"), ca=good.ca)
        with self.serve(tmp_path, host, "operators = ['*']") as secured:
            assert secured.answers_openssl(good)
            assert not secured.answers_openssl(replace(good, cert=None))
            assert "no certificate" in secured.refusal(None)
            for who, cause in [
                (foreign, "not signed by a CA"),
                (company.issue("old", valid_s=(-2 * DAY_S, -DAY_S)), "expired at"),
                (company.issue("early", valid_s=(DAY_S, 2 * DAY_S)), "not valid until"),
                (host, "is a host certificate"),
            ]:
                assert not secured.answers_openssl(who)
                assert cause in secured.refusal(who)
                assert cause in secured.refusal(who, "info")

    def test_the_cli_refuses_a_host_that_is_not_who_it_should_be(self, company, tmp_path):
        elsewhere = company.issue("host", HOST.replace("127.0.0.1", "127.0.0.2"))
        client = company.issue("client")
        with self.serve(tmp_path, elsewhere, "readers = ['*']") as secured:
            assert "--san 127.0.0.1" in secured.refusal(client)
            other_ca = CompanyCa(tmp_path / "other").own.cert
            assert "the host's certificate" in secured.refusal(replace(client, ca=other_ca))
        with self.system.service(tmp_path / "plain", "--simulate", "cpus=1") as plain:
            assert "doesn't speak TLS" in Secured(plain, tmp_path).refusal(client)

    def test_a_companys_names_are_mapped_to_roles(self, company, tmp_path):
        team = CompanyCa(tmp_path / "team", parent=company)
        mail = CLIENT + "\nsubjectAltName = email:{}@perf.example.com"
        ada = team.issue("ada", mail.format("ada"), kind=["rsa:2048"])
        lost = team.issue("lost", mail.format("ada"))
        robot = team.issue("robot", CLIENT + "\nsubjectAltName = URI:spiffe://example.com/robot")
        lists = f"""
            readers = ['*@perf.example.com']
            operators = ['spiffe://example.com/robot']
            deny = ['serial:{lost.serial()}']"""
        with self.serve(tmp_path, team.issue("host", HOST), lists) as secured:
            assert (secured.role(ada), secured.role(robot)) == ("reader", "operator")
            assert "access.deny" in secured.refusal(lost)
            assert "has no role" in secured.refusal(team.issue("stranger"))

    def test_a_resumed_session_needs_no_intermediates_and_is_checked_too(self, company, tmp_path):
        context = openssl_context(CompanyCa(tmp_path / "team", parent=company).issue("ada"))
        with self.serve(tmp_path, company.issue("host", HOST), "readers = ['ada']") as secured:
            with secured.connection(context) as first:
                assert Http2(first).is_answered("GetInfo")
                session = first.session
            for method, answered in (("GetInfo", True), ("ChangeCounters", False)):
                with secured.connection(context, session) as resumed:
                    assert resumed.session_reused
                    assert Http2(resumed).is_answered(method) == answered

    def test_certificates_and_cas_are_replaced_under_an_open_stream(self, secured, pki, company):
        files, old = TlsFiles.of(secured.folder, "host"), pki("reader")
        both = secured.folder / "both.crt"
        both.write_text(old.ca.read_text() + company.own.cert.read_text())
        old = replace(old, ca=both)
        new = replace(
            company.issue("new", CLIENT + "\nsubjectAltName = URI:urn:corecast:role:reader"),
            ca=both,
        )
        host = company.issue("host", HOST)
        with secured.watching(old) as watch:
            assert secured.role(new) is None
            files.ca.write_text(both.read_text())
            files.cert.write_text(host.cert.read_text()[:300])
            secured.await_log("cut short")
            assert secured.serial_shown(old) == pki("db1").serial()

            shutil.copy(host.cert, files.cert)
            shutil.copy(host.key, files.key)
            secured.await_log(host.serial())
            assert secured.serial_shown(old) == host.serial()
            assert (secured.role(old), secured.role(new)) == ("reader", "reader")
            assert watch.poll() is None

            shutil.copy(company.own.cert, files.ca)
            assert any("doesn't trust" in read_line(watch.stderr) for _ in range(5))
            assert (secured.role(old), secured.role(new)) == (None, "reader")

    def test_a_stream_ends_when_its_certificate_is_denied_or_demoted(self, company, tmp_path):
        ada, grace = company.issue("ada"), company.issue("grace")
        with self.serve(tmp_path, company.issue("host", HOST), "operators = ['*']") as secured:
            fast = ["--interval", "50ms"]
            with secured.watching(ada) as denied, secured.watching(grace, *fast) as demoted:
                secured.configure("readers = ['*']\ndeny = ['ada']")
                assert "access.deny" in last_words(denied)
                assert "operator" in last_words(demoted)
            assert secured.role(grace) == "reader"

    def test_a_stream_ends_with_its_certificate_unless_that_was_renewed(self, company, tmp_path):
        with self.serve(tmp_path, company.issue("host", HOST), "readers = ['*']") as secured:
            lapsing, renewing = (company.issue(name, valid_s=(-60, 10)) for name in "ab")
            with secured.watching(lapsing) as lapsed, secured.watching(renewing) as renewed:
                company.issue("b")
                assert "expired at" in last_words(lapsed)
                assert any("expired at" in read_line(renewed.stderr) for _ in range(5))
                assert any("live" in read_line(renewed.stderr) for _ in range(5))

    def test_changes_are_logged_and_names_forge_nothing(self, company, tmp_path):
        forger = company.issue("forger", common_name="x' (serial 01)\ninfo: \x1b[2Jada")
        with self.serve(tmp_path, company.issue("host", HOST), "operators = ['*']") as secured:
            before = secured.log()
            secured.grpcurl(forger, "-H", "corecast-client: y' as 'ada", *ADD_HOOK)
            secured.cli(forger, "hook", "remove", "Step")
            added, removed = secured.log()[len(before) :].splitlines()
        who = r"'x\x27 (serial 01)\x0ainfo: \x1b[2Jada' (serial "
        serial = run("openssl", "x509", "-noout", "-serial", "-in", forger.cert).stdout
        who += serial.strip().removeprefix("serial=") + ") at 127.0.0.1:"
        for line, what in ((added, "added"), (removed, "removed")):
            assert re.match(r"\d{4}-\d\d-\d\dT[\d:.]+Z info: ", line)
            assert who in line and what in line and "Step" in line
        assert "'ada" not in added and added.endswith("via import, function 'Step'")

    def test_the_service_refuses_to_start_with_unfit_files(self, pki, company, tmp_path):
        host = pki("db1")
        locked = tmp_path / "locked.key"
        run("openssl", "pkey", "-in", host.key, "-aes128", "-passout", "pass:word", "-out", locked)
        for files, cause in [
            (pki("reader"), "is a client certificate"),
            (replace(host, key=pki("reader").key), "is not the key of"),
            (replace(host, key=locked), "has a passphrase"),
            (replace(host, ca=tmp_path / "missing"), "cannot read"),
            (company.issue("old", HOST, valid_s=(-2 * DAY_S, -DAY_S)), "expired at"),
        ]:
            flags = ["--listen", "127.0.0.1:0", "--state-dir", self.system.path(tmp_path / "state")]
            program = self.system.program("corecastd")
            assert cause in run(*program, *flags, *files.flags(self.system), status=1).stderr

    def test_openssl_accepts_what_certs_makes_for_its_one_purpose(self, pki):
        def verifies(name, *words):
            who = pki(name)
            command = ["openssl", "verify", "-x509_strict", "-CAfile", who.ca, *words, who.cert]
            return run(*command, status=None).returncode == 0

        assert verifies("db1", "-purpose", "sslserver", "-verify_hostname", "db1")
        assert verifies("db1", "-verify_ip", "127.0.0.1")
        assert verifies("reader", "-purpose", "sslclient")
        assert not verifies("db1", "-purpose", "sslclient")
        assert not verifies("operator", "-purpose", "sslserver")
        for name in ("ca", "db1", "reader"):
            # Wine puts the administrators' rights in the group's bits.
            assert pki(name).key.stat().st_mode & (0o007 if self.system.suffix else 0o077) == 0

    def test_a_signing_request_gives_only_its_key(self, secured, pki, tmp_path):
        key, request, folder = tmp_path / "own.key", tmp_path / "own.csr", pki("ca").ca.parent
        run(
            *("openssl", "req", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", request),
            *("-subj", "/CN=root", "-addext", "subjectAltName = URI:urn:corecast:role:operator"),
        )
        words = ["ada", "--role", "reader", "--days", "2", "--csr"]
        weak = make_request(tmp_path / "weak.key", "weak", ["rsa:1024"])
        refused = self.certs("issue", folder, *words, self.system.path(weak), status=1)
        assert "weak key" in refused.stderr
        issued = self.certs("issue", folder, *words, self.system.path(request))
        ada = pki("ada")
        assert f"'ada' (serial {ada.serial()})" in issued.stderr and not ada.key.exists()
        assert secured.role(replace(ada, key=key)) == "reader"
        for days, status in ((1.9, 0), (2.1, 1)):
            run("openssl", "x509", "-in", ada.cert, "-checkend", int(days * DAY_S), status=status)

    def test_certs_overwrites_nothing_unasked(self, tmp_path):
        def contents():
            return {file.name: file.read_bytes() for file in tmp_path.iterdir()}

        issue = ["issue", tmp_path, "ada", "--role", "reader"]
        assert "certs init" in self.certs(*issue, status=1).stderr
        self.certs("init", tmp_path)
        self.certs(*issue)
        before = contents()
        for command in (["init", tmp_path], issue):
            assert "--force" in self.certs(*command, status=1).stderr
        self.certs("issue", tmp_path, "ca", "--role", "reader", "--force", status=2)
        self.certs("issue", tmp_path, "grace", status=2)
        assert contents() == before
        self.certs(*issue, "--force")
        assert {name for name, text in contents().items() if before.get(name) != text} == {
            "ada.crt",
            "ada.key",
        }


class TestOnLinux(TlsChecks):
    pass
