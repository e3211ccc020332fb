"""Remote write, into the real stores and through a front that fails as told."""

import os
import shutil
import signal
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.harness.company_ca import HOST, CompanyCa
from tests.harness.gateway import gateway, prometheus, request, victoria_metrics
from tests.harness.mock import fleet
from tests.harness.programs import LINUX, TIMEOUT_S, eventually, read_line, run
from tests.harness.proxy import proxy_to

pytestmark = pytest.mark.waits

SCENARIO = """
hosts = 2
cpus = 4

[[changes]]
ipc = 1.25
rates.cycles = 1e6
running = 0.5
"""
CYCLES = 'corecast_events_total{event="cycles"}'


@pytest.fixture(scope="module")
def hosts_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mock")
    (folder / "scenario.toml").write_text(SCENARIO)
    with fleet(folder / "state", 2, "--scenario", folder / "scenario.toml"):
        yield folder / "state/address"


def writer(hosts_file, url, *flags, **options):
    flags = ["--remote-write", url + "/api/v1/write", "--remote-write-interval", "1s", *flags]
    return gateway("--hosts-file", hosts_file, *flags, **options)


def own(running, name, **labels):
    return running.scrape("metrics/gateway").values("corecast_remote_write_" + name, **labels)[0]


@contextmanager
def front(store=None, tls=None):
    """Answers with `statuses`, then with `otherwise`, or if that is None as the store does.

    With `mute_after`, any other body gets no answer: it hangs up once `release` is set.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.headers, body, time.monotonic()))
            status = server.statuses.pop(0) if server.statuses else server.otherwise
            if status is None:
                onward = HTTPConnection(store.address, timeout=TIMEOUT_S)
                onward.request("POST", self.path, body, dict(self.headers))
                status = onward.getresponse().status
                onward.close()
            if server.mute_after not in (None, body):
                server.unanswered.append(body)
                server.release.wait(TIMEOUT_S)
                return
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", "1")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.statuses, server.otherwise = [], [], None if store else 204
        server.mute_after, server.unanswered, server.release = None, [], threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.cert, tls.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
            thread.join()


def cycles_until(store, second):
    """Both hosts' samples, once they reach that second."""

    def attempt():
        samples = store.samples(CYCLES)
        return (
            len(samples) == 2 and all(max(each) >= second for each in samples.values()) and samples
        )

    return eventually(attempt)


def assert_whole(samples, missed, resets=0):
    """A sample each second but for ticks that the mock missed, and no count lost or doubled."""
    for series in samples.values():
        times = sorted(series)
        assert times[-1] - times[0] + 1 - len(times) <= missed
        seen = 0
        for before, after in zip(times, times[1:]):
            reset = series[after] <= series[before]
            rise = series[after] - (0 if reset else series[before])
            assert rise == pytest.approx((after - before) * 4e6, rel=1e-4)
            seen += reset
        assert seen == resets


def missed_ticks(running):
    return sum(running.scrape().values("corecast_lost_snapshots_total", reason="missed_tick"))


def test_two_shards_fill_one_victoria_metrics(tmp_path, hosts_file):
    def flushed_samples():
        request(f"http://{store.address}/internal/force_flush")
        samples = store.samples(CYCLES)
        return len(samples) == 2 and min(map(len, samples.values())) >= 3 and samples

    with victoria_metrics(tmp_path / "store") as store:
        url = f"http://{store.address}"
        with writer(hosts_file, url, "--shard", "1/2") as first:
            with writer(hosts_file, url, "--shard", "2/2") as second:
                samples = eventually(flushed_samples)
                assert_whole(samples, missed_ticks(first) + missed_ticks(second))
        ipc = store.samples('corecast_metric{metric="ipc",simulated="true"}')
        assert sorted(ipc) == sorted(hosts_file.read_text().split())
        assert all(value == pytest.approx(1.25) for each in ipc.values() for value in each.values())
        shards = store.query("corecast_gateway_info[10m]")
        assert sorted(each["metric"]["shard"] for each in shards) == ["1/2", "2/2"]


def test_prometheus_misses_nothing_over_its_outage_and_the_gateways(tmp_path, hosts_file):
    ca = CompanyCa(tmp_path / "ca")
    tls = ca.issue("front", HOST)
    (tmp_path / "token").write_text("sesame\r\n")
    listed = tmp_path / "hosts"
    listed.write_text(hosts_file.read_text())
    flags = ["--remote-write-ca", tls.ca, "--remote-write-token-file", tmp_path / "token"]
    flags += ["--remote-write-queue", 16384, "--remote-write-state", tmp_path / "written"]
    with prometheus(tmp_path / "store") as store, front(store, tls) as server:
        with writer(listed, server.url, *flags) as running:
            cycles_until(store, 0)
            server.otherwise = 503
            eventually(lambda: own(running, "hosts_behind") == 2)
            eventually(lambda: own(running, "samples_total", result="dropped") > 0)
            assert own(running, "queue_bytes") < 2 * 16384
            server.otherwise = None
            samples = cycles_until(store, time.time())
            missed = missed_ticks(running)
            assert_whole(samples, missed)
            assert own(running, "samples_total", result="rejected") == 0
            # Stopped while nothing gets through, so that no request's fate is in doubt.
            server.otherwise, retries = 503, own(running, "retries_total")
            eventually(lambda: own(running, "retries_total") > retries + 2)
            running.process.send_signal(signal.SIGTERM)
            assert running.process.wait(TIMEOUT_S) == 0
        server.otherwise = None
        with writer(listed, server.url, *flags) as running:
            samples = cycles_until(store, time.time() + 1)
            assert_whole(samples, missed + missed_ticks(running), resets=1)
            assert own(running, "samples_total", result="rejected") == 0
            # Without stale markers, a host that has left would show for five more minutes.
            listed.write_text(hosts_file.read_text().split()[0])
            eventually(lambda: len(store.query(CYCLES)) == len(store.query("corecast_up")) == 1)
    assert {headers["Authorization"] for headers, _, _ in server.requests} == {"Bearer sesame"}


@pytest.mark.parametrize("then_refused", [False, True])
def test_a_request_with_no_answer_is_not_sent_again_after_a_restart(
    tmp_path, hosts_file, then_refused
):
    flags = ["--remote-write-state", tmp_path / "written"]
    with prometheus(tmp_path / "store") as store, front(store) as server:
        with writer(hosts_file, server.url, *flags) as running:
            cycles_until(store, 0)
            # Values pile up behind a refused request, so that the next one surely holds some.
            server.otherwise = 503
            eventually(lambda: own(running, "retries_total") > 0)
            before = min(running.scrape().values("corecast_snapshots_total"))
            eventually(
                lambda: min(running.scrape().values("corecast_snapshots_total")) > before + 2
            )
            server.mute_after, server.otherwise = server.requests[-1][1], None
            eventually(lambda: server.unanswered)
            if then_refused:
                server.otherwise, asked = 503, len(server.requests)
                server.mute_after = None
                server.release.set()
                eventually(lambda: len(server.requests) > asked)
            missed = missed_ticks(running)
            running.process.send_signal(signal.SIGTERM)
            assert running.process.wait(TIMEOUT_S) == 0
        server.mute_after = server.otherwise = None
        server.release.set()
        with writer(hosts_file, server.url, *flags) as running:
            samples = cycles_until(store, time.time() + 1)
            assert own(running, "samples_total", result="rejected") == 0
            assert_whole(samples, missed + missed_ticks(running), resets=1)


def test_two_gateways_of_one_machine_share_a_store(tmp_path, hosts_file):
    first, second = hosts_file.read_text().split()
    with prometheus(tmp_path) as store:
        flags = ["--remote-write", f"http://{store.address}/api/v1/write"]
        flags += ["--remote-write-interval", "1s"]
        with gateway("-H", first, *flags) as one, gateway("-H", second, *flags) as other:
            cycles_until(store, time.time() + 2)
            assert len(store.query("corecast_gateway_info")) == 2
            assert [own(each, "samples_total", result="rejected") for each in (one, other)] == [
                0,
                0,
            ]


def test_values_are_backfilled_after_the_network_to_a_host_fails(tmp_path, hosts_file):
    first, second = hosts_file.read_text().split()
    with prometheus(tmp_path / "store") as store, proxy_to(first) as proxy:
        (tmp_path / "hosts").write_text(f"{proxy.address}\n{second}\n")
        with writer(tmp_path / "hosts", f"http://{store.address}") as running:
            cycles_until(store, 0)
            proxy.become("cut")
            up = f'corecast_up{{host="{proxy.address}"}}'
            eventually(lambda: list(store.samples(up)[proxy.address].values()).count(0) >= 3)
            assert max(store.samples(CYCLES)[proxy.address]) < time.time() - 2
            proxy.become("working")
            assert_whole(cycles_until(store, time.time()), missed_ticks(running))
            assert own(running, "samples_total", result="rejected") == 0


def test_it_retries_as_the_specification_says(hosts_file):
    with front() as server:
        server.statuses = [500, 429, 400]
        with writer(hosts_file, server.url) as running:
            eventually(lambda: own(running, "samples_total", result="sent") > 0)
            assert own(running, "retries_total") == 2
            assert own(running, "samples_total", result="rejected") > 0
    headers, bodies, times = zip(*server.requests)
    assert bodies[0] == bodies[1] == bodies[2] != bodies[3]
    assert times[2] - times[1] >= 1
    assert headers[0]["Content-Encoding"] == "snappy"
    assert headers[0]["Content-Type"] == "application/x-protobuf"
    assert headers[0]["X-Prometheus-Remote-Write-Version"] == "0.1.0"
    assert headers[0]["User-Agent"].startswith("corecast/")


@pytest.mark.parametrize("fault", ["foreign CA", "other name"])
def test_a_store_with_the_wrong_certificate_gets_nothing(tmp_path, hosts_file, fault):
    ca = CompanyCa(tmp_path / "ca")
    if fault == "foreign CA":
        tls = CompanyCa(tmp_path / "foreign").issue("front", HOST)
    else:
        tls = ca.issue("front", HOST.replace("127.0.0.1", "127.0.0.2"))
    with front(tls=tls) as server:
        flags = ["--remote-write-ca", ca.own.cert]
        with writer(hosts_file, server.url, *flags, stderr=subprocess.PIPE) as running:
            assert "certificate verify failed" in read_line(running.process.stderr)
    assert not server.requests


@pytest.mark.parametrize("bundle", ["ssl/certs/ca-certificates.crt", "pki/tls/certs/ca-bundle.crt"])
def test_the_systems_authorities_are_trusted_on_debian_and_red_hat(tmp_path, hosts_file, bundle):
    ca = CompanyCa(tmp_path / "ca")
    (tmp_path / "etc" / bundle).parent.mkdir(parents=True)
    shutil.copy(ca.own.cert, tmp_path / "etc" / bundle)
    own_etc = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"']
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SSL_CERT")}
    with front(tls=ca.issue("front", HOST)) as server:
        with writer(hosts_file, server.url, launcher=[*own_etc, tmp_path / "etc"], env=plain):
            eventually(lambda: server.requests)


def test_a_file_that_is_not_a_state_file_is_left_alone(tmp_path, hosts_file):
    (tmp_path / "notes").write_text("mine")
    with front() as server:
        command = [*LINUX.program("corecast"), "gateway", "--hosts-file", hosts_file]
        flags = ["--remote-write", server.url, "--remote-write-state", tmp_path / "notes"]
        assert "not a state file" in run(*command, *flags, status=1).stderr
    assert (tmp_path / "notes").read_text() == "mine"
