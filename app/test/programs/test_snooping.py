# SPDX-License-Identifier: BSD-3-Clause
"""IGMP and MLD, judged by a Linux bridge that forwards a group only to its members."""

import socket

import pytest

from cable import private_cable
from programs import BUILD, finish, run, started, wait_until

SLUICE_RUN = BUILD / "app/sluice-run"


def shell(command):
    done = run(*command.split())
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def bridge():
    """Its intervals are in hundredths of a second, and it floods no multicast."""
    with private_cable("left", "left-port"):
        for command in (
                "ip link add right index 40000 type veth peer name right-port index 50000",
                "ip link add switch type bridge mcast_snooping 1 mcast_query_interval 100 "
                "mcast_startup_query_interval 100 mcast_query_response_interval 20",
                "ip address add 2001:db8::99/64 dev switch nodad",
                "ip address add fe80::99/64 dev switch nodad",
                "ip link set right up", "ip link set switch up"):
            shell(command)
        for port in "left-port", "right-port":
            shell(f"ip link set {port} master switch up")
            shell(f"bridge link set dev {port} mcast_flood off")
        shell("ip link set switch type bridge mcast_querier 1")
        yield


def mckey(side, address, group, *options):
    return started(SLUICE_RUN, "--port", f"net_af_packet0,iface={side}", "--ip", address,
                   "mckey", "-m", group, "-b", address.partition("/")[0], *options)


def is_member(group):
    return f"port left-port grp {group} " in shell("bridge mdb show")


def stays_a_member(group):
    """There are three reports that nobody asked for, so the others answer queries."""
    for _ in range(4):
        wait_until(lambda: is_member(group))
        shell(f"bridge mdb del dev switch port left-port grp {group}")
    wait_until(lambda: is_member(group))


@pytest.mark.parametrize("receiver, sender, group", [
    ("192.0.2.1/24", "192.0.2.2/24", "239.1.2.3"),
    ("2001:db8::1/64", "2001:db8::2/64", "ff05::1:3")])
def test_a_group_reaches_its_member(receiver, sender, group):
    with mckey("left", receiver, group, "-C", 1) as receiving:
        stays_a_member(group)
        with mckey("right", sender, group, "-C", 1, "-s") as sending:
            assert finish(sending).returncode == 0
        done = finish(receiving)
    assert done.returncode == 0 and "test complete" in done.stdout, done.stdout + done.stderr


def test_linux_finds_an_ipv6_neighbour():
    def is_found():
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as asker:
            asker.sendto(b"", ("2001:db8::12:3456", 9))
        return "lladdr" in shell("ip neighbour show 2001:db8::12:3456")

    with mckey("left", "2001:db8::12:3456/64", "ff05::1:3"):
        wait_until(lambda: is_member("ff02::1:ff12:3456"))
        wait_until(is_found)
