# SPDX-License-Identifier: BSD-3-Clause
"""Programs that meet through the connection manager, on a private veth pair."""

import signal
from pathlib import Path

import pytest

from cable import private_cable
from programs import BENCH, BUILD, DEADLINE, finish, json_lines, run, started, wait_until

RPING = BUILD / "examples/rping"
SERVER, CLIENT = "192.0.2.1", "192.0.2.2"


@pytest.fixture(autouse=True)
def cable():
    with private_cable("left", "right"):
        yield


def server(address, *options):
    return started(BENCH, "--listen", "--port", "net_af_packet0,iface=left", "--ip", address,
                   *options)


def client(address, work, timeout=DEADLINE):
    return started(BENCH, *work.split(), "--port", "net_af_packet0,iface=right", "--ip", address,
                   "--timeout", timeout, "--json")


def decode(capture, display_filter, *fields):
    """The distinct lines that tshark gives, in order."""
    done = run("tshark", "-r", capture, "-Y", display_filter, "-T", "fields",
               *(word for field in fields for word in ("-e", field)))
    assert done.returncode == 0, done.stderr
    return list(dict.fromkeys(tuple(line.split("\t")) for line in done.stdout.splitlines()))


def test_the_benchmark_needs_no_other_network_and_tshark_reads_it(tmp_path):
    capture = tmp_path / "wire.pcap"
    work = f"send_bw --size 5k --count 20 --verify --qps 3 --connect {SERVER} --pcap {capture}"
    with server(f"{SERVER}/24") as serving:
        assert serving.stderr.readline() == f"Waiting for a client on {SERVER}, port 18515\n"
        with client(f"{CLIENT}/24", work) as asking:
            [result] = json_lines(finish(asking))
        assert finish(serving).returncode == 0
    assert (result["messages"], result["errors"], result["mtu"]) == (20, 0, 1024)
    assert decode(capture, "_ws.malformed && (arp || infiniband.mad)", "frame.number") == []
    assert ("2", SERVER, CLIENT) in decode(capture, "arp", "arp.opcode", "arp.src.proto_ipv4",
                                           "arp.dst.proto_ipv4")
    kinds = [int(kind, 16) for kind, in decode(capture, "infiniband.mad",
                                               "infiniband.mad.attributeid")]
    assert [kind for kind in kinds if kind != 0x11] == [0x10, 0x13, 0x14, 0x15, 0x16]
    [request] = decode(capture, "infiniband.cm.req", *(f"infiniband.cm.req.{field}" for field in (
        "serviceid.dport", "ip_cm.sip4", "ip_cm.dip4", "pppmtu", "startpsn")))
    assert request[1:3] == (CLIENT, SERVER)
    assert (int(request[0], 0), int(request[3], 0)) == (18515, 3)
    first_psn, = decode(capture, f"ip.src == {SERVER} && infiniband.bth.opcode == 4",
                        "infiniband.bth.psn")[0]
    assert int(first_psn, 0) == int(request[4], 0)


def test_ipv6_on_a_vlan_with_faults_and_the_smaller_mtu():
    with server("2001:db8::1/64@7", "--device", "soft,profile=connectx,mtu=512") as serving, \
            client("2001:db8::2/64@7", "read_bw --count 50 --size 5k --verify --loss 0.02 "
                   "--reorder 0.02 --duplicate 0.02 --connect [2001:db8::1]:18515") as asking:
        [result] = json_lines(finish(asking))
        assert finish(serving).returncode == 0
    assert (result["messages"], result["errors"], result["mtu"]) == (50, 0, 512)


def test_the_client_hears_why_the_server_stopped():
    def frames():
        return int(Path("/proc/thread-self/net/dev").read_text().split("left:")[1].split()[1])

    with server(f"{SERVER}/24") as serving, \
            client(f"{CLIENT}/24", f"write_bw --time 600 --depth 4 --connect {SERVER}") as asking:
        wait_until(lambda: frames() > 500)
        serving.send_signal(signal.SIGINT)
        done = finish(asking)
    assert done.returncode == 1 and "the server failed: interrupted" in done.stderr


@pytest.mark.parametrize("address, reason", [(SERVER, "--listen there first"),
                                             ("203.0.113.1", "tcp:203.0.113.1")])
def test_a_server_that_is_not_there(address, reason):
    with client(f"{CLIENT}/24", f"write_bw --connect {address}", timeout=0.2) as asking:
        done = finish(asking)
    assert done.returncode == 1 and reason in done.stderr


def test_the_two_roles_of_rping():
    device = "soft,port=[net_af_packet0,iface={}],ip={}/24"
    with started(RPING, device.format("left", SERVER), "serve") as serving:
        assert "listening" in serving.stdout.readline()
        done = run(RPING, device.format("right", CLIENT), SERVER, 9, 5000)
        assert done.returncode == 0 and "9 rounds of 5000 bytes came back right" in done.stdout
        assert f"served 9 rounds to {CLIENT}" in finish(serving).stdout
