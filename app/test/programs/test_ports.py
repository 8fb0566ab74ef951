# SPDX-License-Identifier: BSD-3-Clause
"""The software HCA on kernel interfaces, all in a network namespace of the test's own."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from cable import private_cable
from programs import BENCH, BUILD, INFO, json_lines, run, started, wait_until

MAC = "02:00:00:00:00:0{}"


def ip(*commands):
    return "".join(subprocess.run(["ip", *command.split()], check=True, text=True,
                                  stdout=subprocess.PIPE).stdout for command in commands)


@pytest.fixture(autouse=True)
def cable():
    with private_cable("left", "right"):
        yield


def set_mtu(mtu, *interfaces):
    ip(*(f"link set {interface} mtu {mtu}" for interface in interfaces))


def narrow_bridge(mtu):
    """Jumbo interfaces, "left" and "far", with a hop of this MTU between them."""
    ip("link add far up type veth peer name hop", "link add bridge up type bridge",
       "link set right master bridge", "link set hop master bridge up")
    set_mtu(9000, "left", "right", "far")
    set_mtu(mtu, "hop")
    wait_until(lambda: ip("-details link show type bridge_slave").count("forwarding") == 2)


def device(interface, host, more=""):
    return f"soft,port=[net_af_packet0,iface={interface}],ip=192.0.2.{host}/24{more}"


def bench(server, client, *work, channel=None):
    with started(BENCH, "--listen", channel or "192.0.2.1", "--device", server) as listening:
        assert "Waiting" in listening.stderr.readline()
        return run(BENCH, *"write_bw --count 20 --verify --json --timeout 30 --connect".split(),
                   channel or "192.0.2.1", "--device", client, *work)


def says(process, words):
    """It is ended by its deadline if it never does."""
    return any(words in line for line in iter(process.stderr.readline, ""))


@contextmanager
def target(spec):
    with started(BENCH, "target", "--device", spec, "--peer", "2001:db8::2", "--peer-mac",
                 MAC.format(9), "--peer-qpn", 1, "--json", "--time", 60) as process:
        assert json.loads(process.stdout.readline())["mac"]
        yield process


def test_jumbo_frames_and_several_shares_need_no_port_arguments():
    set_mtu(9000, "left", "right")
    [result] = json_lines(bench(device("left", 1, ",mtu=4096,vlan=5,shares=2"),
                                device("right", 2, ",mtu=4096,vlan=5"), "--qps", 8))
    assert result["mtu"] == 4096


def test_a_narrow_interface_lowers_the_default_mtu():
    set_mtu(1000, "left", "right")
    [result] = json_lines(bench(device("left", 1), device("right", 2)))
    assert result["mtu"] == 512


@pytest.mark.parametrize("mtu, more, words", [(1500, ",mtu=2048", "MTU 2048 needs frames of"),
                                              (300, "", "left has an MTU of 300")])
def test_an_mtu_that_the_interface_lacks_is_refused(mtu, more, words):
    set_mtu(mtu, "left")
    done = run(INFO, "--device", device("left", 1, more))
    assert done.returncode == 1 and words in done.stderr


def test_a_frame_that_the_next_hop_refuses_holds_up_no_others():
    narrow_bridge(1500)
    [result] = json_lines(bench(device("left", 1, ",mtu=4096"), device("far", 2, ",mtu=4096")))
    assert result["mtu"] == 1024


def test_the_bench_names_the_mtu_that_a_path_carries(short_tmp):
    narrow_bridge(1500)
    done = bench(device("left", 1, ",mtu=4096"), device("far", 2, ",mtu=4096"),
                 channel=short_tmp / "channel")
    assert done.returncode == 1
    assert "drops packets of MTU 4096, and carries those of 1024" in done.stderr


def test_a_qp_names_the_mtu_when_a_path_drops_its_packets():
    narrow_bridge(1000)
    rping = ["timeout", 100, BUILD / "examples/rping"]
    with started(*rping, device("left", 1), "serve") as server:
        assert "listening" in server.stdout.readline()
        with started(*rping, device("far", 2), "192.0.2.1", 1, 4096):
            assert says(server, "may not carry MTU 1024")


@pytest.mark.skipif(not shutil.which("rping"), reason="rping is in rdmacm-utils")
def test_a_verbs_program_hears_of_the_mtu_too():
    narrow_bridge(1000)
    # stdbuf comes first, because it hangs if a sanitized Sluice is preloaded into it.
    with started(*"timeout 100 env ASAN_OPTIONS=verify_asan_link_order=0 stdbuf -oL".split(),
                 BUILD / "app/sluice-run", "--device", device("left", 1),
                 *"rping -s -d -a 192.0.2.1 -C 1 -S 4096".split()) as server:
        assert "rdma_listen\n" in iter(server.stdout.readline, "")
        with started(BUILD / "examples/rping", device("far", 2), "192.0.2.1", 1, 4096):
            assert says(server, "may not carry MTU 1024")


def test_ipv6_neighbours_are_heard_behind_a_multicast_filter():
    ip("link add filtered link left up type macvlan mode bridge",
       "address add 2001:db8::2/64 dev right nodad")
    spec = "soft,port=[net_af_packet0,iface=filtered],ip=2001:db8::abcd/64"
    with target(spec), socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as asker:
        def is_found():
            asker.sendto(b"", ("2001:db8::abcd", 9))
            return "lladdr" in ip("neighbour show 2001:db8::abcd")
        assert "33:33:ff:00:ab:cd" in ip("maddress show dev filtered")
        wait_until(is_found)
    wait_until(lambda: "33:33:ff:00:ab:cd" not in ip("maddress show dev filtered"))


def test_a_roce_group_is_joined_on_the_interface():
    ip("link add filtered link left up type macvlan mode bridge")
    work = "send_lat --transport ud --multicast --time 50 --connect 192.0.2.1".split()
    with started(BENCH, "--listen", "--device", device("filtered", 1)) as server:
        assert "Waiting" in server.stderr.readline()
        with started(BENCH, *work, "--device", device("right", 2)):
            wait_until(lambda: "01:00:5e:7c:00:" in ip("maddress show dev filtered"))


def test_another_mac_leaves_the_interface_as_it_was():
    assert run(INFO, "--device", device("left", 1, f",mac={MAC.format(1)}")).returncode == 0
    assert "promiscuity 0" in ip("-details link show left")


def test_a_second_process_needs_a_mac_of_its_own():
    with target("soft,port=[net_af_packet0,iface=left],ip=2001:db8::1/64"):
        done = run(INFO, "--device", device("left", 2))
    assert done.returncode == 1 and "left is in use" in done.stderr and "mac=" in done.stderr
    done = bench(device("left", 1), device("left", 2, f",mac={MAC.format(2)}"))
    assert json_lines(done)[0]["errors"] == 0


def test_a_tap_has_one_device():
    spec = "soft,port=[net_tap0,iface=tapped],ip=2001:db8::1/64"
    if run(INFO, "--device", spec).returncode != 0:
        pytest.skip("no tap can be made here")
    with target(spec):
        done = run(INFO, "--device", spec)
    assert done.returncode == 1 and "another device has this tap" in done.stderr


def test_an_interface_that_is_down_has_no_link():
    ip("link set left down")
    done = run(BENCH, *"write_bw --connect 192.0.2.1 --timeout 0.1 --device".split(),
               device("left", 2))
    assert done.returncode == 1 and "link was still down" in done.stderr
