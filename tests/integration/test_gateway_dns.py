"""The gateway's --hosts-srv, against dnsmasq with the records of a headless Kubernetes service."""

import os
import signal
from contextlib import contextmanager

import pytest

from tests.harness.dns import dns_network
from tests.harness.gateway import Scrape
from tests.harness.programs import TIMEOUT_S, eventually, read_line, run, started

pytestmark = [
    pytest.mark.waits,
    pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root"),
]

NAME = "_grpc._tcp.nodes.corecast.svc"
SERVICE = NAME + ".other.test"
NODES = ".nodes.corecast.svc.other.test"


@pytest.fixture
def network(tmp_path):
    with dns_network(tmp_path, "other.test") as made:
        yield made


def command(network, *flags):
    return [*network.system.program("corecast"), "gateway", "--hosts-srv", NAME, *flags]


@contextmanager
def gateway(network, *flags):
    with started(*command(network, *flags)) as process:
        assert "listening" in read_line(process.stdout)
        yield process


def scrape(network, path="metrics"):
    url = "http://127.0.0.1:7464/" + path
    return Scrape(run(*network.launcher, "curl", "--silent", "--noproxy", "*", url).stdout)


def up(network):
    return {labels["host"]: value for labels, value in scrape(network).series("corecast_up")}


def test_it_follows_the_records_and_outlasts_their_loss(network, tmp_path):
    def is_ok():
        return scrape(network).values("corecast_gateway_hosts_file_ok") == [1]

    # CoreDNS spells out the address, and kube-dns takes a hash.
    dashed, hashed = "127-0-0-1" + NODES, "3237343032653339" + NODES
    with network.system.service(tmp_path / "state", "--listen", "127.0.0.1:7000"):
        with network.serving(SERVICE, {dashed: 7000}) as first, gateway(network) as process:
            eventually(lambda: up(network) == {f"{dashed}:7000": 1})
            first.kill()
            eventually(lambda: not is_ok())
            assert up(network) == {f"{dashed}:7000": 1}
            with network.serving(SERVICE, {hashed: 7000, dashed: 7001}) as second:
                eventually(lambda: up(network) == {f"{hashed}:7000": 1, f"{dashed}:7001": 0})
                assert is_ok()
                second.send_signal(signal.SIGSTOP)
                eventually(lambda: not is_ok())
                process.terminate()
                assert process.wait(TIMEOUT_S) == 0


def test_an_answer_too_long_for_udp_is_whole_and_adds_to_typed_hosts(network):
    hosts = {f"node-{number}{NODES}": 7000 for number in range(100)}
    with network.serving(SERVICE, hosts), gateway(network, "-H", "127.0.0.1:7001"):
        assert scrape(network, "metrics/gateway").values("corecast_gateway_hosts") == [101]


@pytest.mark.parametrize(
    "count, words", [(0, "there are none; check the name"), (1500, "don't fit in one answer")]
)
def test_it_starts_only_with_all_of_some_records(network, count, words):
    with network.serving(SERVICE, {f"node-{number}{NODES}": 7000 for number in range(count)}):
        assert words in run(*command(network), status=1).stderr


def test_no_server_and_no_name_are_errors(network):
    assert "/etc/resolv.conf" in run(*command(network), status=1).stderr
    assert "write a name" in run(*command(network, "--hosts-srv", ""), status=2).stderr
