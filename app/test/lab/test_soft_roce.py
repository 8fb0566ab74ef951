"""The software HCA on the host against Linux's Soft-RoCE in a guest, each in both roles."""

from dataclasses import dataclass

import pytest

from interop_run import SLUICE_MAC, VERBS_PEER, Link, exchange
from lab.machine import Machine, TapNic, nic_mac
from lab.process import run
from lab.programs import af_packet, host_program
from lab.root import LAB


@dataclass(frozen=True)
class Family:
    sluice: str
    linux: str


IPV4 = Family("192.0.2.1", "192.0.2.2")
IPV6 = Family("2001:db8::1", "2001:db8::2")


@pytest.fixture(scope="module")
def guest(network, boot):
    run([LAB / "build", VERBS_PEER], timeout=1800)
    linux = boot(Machine(nics=[TapNic(network.tap("tap0"))]))
    linux.run(f"""
        modprobe -a crc32_generic rdma_rxe
        ip link set eth0 up
        ip address add {IPV4.linux}/24 dev eth0
        ip address add {IPV6.linux}/64 dev eth0 nodad
        ip neighbour add {IPV4.sluice} lladdr {SLUICE_MAC} dev eth0
        ip neighbour add {IPV6.sluice} lladdr {SLUICE_MAC} dev eth0
        rdma link add rxe0 type rxe netdev eth0""")
    return linux


def link_of(family):
    return Link("tap0", family.sluice, family.linux, "rxe0", nic_mac(0))


@pytest.mark.parametrize("family, mtu", [(IPV4, 1024), (IPV6, 256)], ids=["ipv4", "ipv6"])
def test_every_operation_in_both_roles(network, guest, family, mtu):
    counters, output = exchange(network, guest, link_of(family), "rc", mtu)
    # Each side has sent the other an RNR NAK.
    assert counters["out_of_buffer"] > 0 and counters["rnr_nak_retry_err"] > 0
    assert counters["rx_flush_requests"] == 30
    # Linux's last flushes are persistent ones, where the host has a disk for them.
    assert counters["syncs"] == 10 or "cannot persist" in output


@pytest.mark.parametrize("family", [IPV4, IPV6], ids=["ipv4", "ipv6"])
def test_every_operation_with_two_percent_loss(network, guest, family):
    counters, _ = exchange(network, guest, link_of(family), "rc", ack_timeout=17, loss=0.02)
    # Requests were lost each way, and the receiver's NAK was understood.
    for name in "fault_lost", "out_of_sequence", "packet_seq_err", "retransmitted_packets":
        assert counters[name] > 0, counters


@pytest.mark.parametrize("family", [IPV4, IPV6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("transport", ["uc", "ud"])
def test_unreliable_transports_in_both_roles(network, guest, transport, family):
    counters, _ = exchange(network, guest, link_of(family), transport)
    assert counters["drop_unreliable"] == counters["drop_no_receive"] == 0


# The connection manager. Linux has no static neighbour for any of these addresses.

RPING_ROUNDS, RPING_BYTES = 5, 9000
RPING = f"rping -C {RPING_ROUNDS} -S {RPING_BYTES} -V"
CM_IPV4 = Family("192.0.2.3", IPV4.linux)
CM_IPV6 = Family("2001:db8::3", IPV6.linux)
CM_VLAN = Family("198.51.100.3", "198.51.100.2")
CM_ROUTED = Family(CM_IPV4.sluice, "203.0.113.2")  # Linux is its own gateway
CM_ADDRESSES = (f"ip={CM_IPV4.sluice}/24,ip={CM_IPV6.sluice}/64,ip={CM_VLAN.sluice}/24@7,"
                f"gateway={IPV4.linux}")


@pytest.fixture(scope="module")
def cm_guest(guest):
    guest.run(f"""
        modprobe -a rdma_ucm 8021q
        sysctl -qw net.ipv4.conf.eth0.arp_ignore=2
        ip address add {CM_ROUTED.linux}/32 dev eth0
        ip link add link eth0 name eth0.7 type vlan id 7
        ip address add {CM_VLAN.linux}/24 dev eth0.7
        ip link set eth0.7 up
        rdma link add rxe7 type rxe netdev eth0.7 || true""")
    return guest


def start_rping(network, *arguments, port=af_packet("tap0"), more=""):
    """Each has a new MAC, which Linux must learn."""
    return network.start([host_program("../examples/rping"),
                          f"soft,port=[{port}],{CM_ADDRESSES}{more}", *arguments])


def ping_linux(network, guest, family, **options):
    with guest.start(f"exec {RPING} -s -d -a {family.linux}") as server:
        server.wait_for(lambda: "LISTEN" in guest.run("rdma resource show cm_id"))
        with start_rping(network, family.linux, RPING_ROUNDS, RPING_BYTES, **options) as client:
            assert "came back right at MTU 1024" in client.check()
        assert server.check().count("rdma write complete") == RPING_ROUNDS


@pytest.mark.parametrize("family", [CM_IPV4, CM_IPV6, CM_VLAN], ids=["ipv4", "ipv6", "vlan"])
def test_linux_pings_us_and_its_rping_connects(network, cm_guest, family):
    with start_rping(network, "serve") as server:
        server.expect("listening")
        cm_guest.run(f"ip neighbour flush {family.sluice}; ping -c 1 -w 60 -s 1000 {family.sluice}")
        output = cm_guest.run(f"{RPING} -c -v -a {family.sluice} | cut -c 1-40")
        assert output.count("ping data") == RPING_ROUNDS, output
        assert f"served {RPING_ROUNDS} rounds to {family.linux} at MTU 1024" in server.check()


@pytest.mark.parametrize("family", [CM_IPV4, CM_IPV6, CM_VLAN, CM_ROUTED],
                         ids=["ipv4", "ipv6", "vlan", "gateway"])
def test_we_connect_to_the_rping_of_linux(network, cm_guest, family):
    ping_linux(network, cm_guest, family)


def test_our_larger_mtu_gives_way_to_the_link_of_linux(network, cm_guest):
    network.ip("link set tap0 mtu 9000")
    ping_linux(network, cm_guest, CM_IPV4, port="net_pcap0,iface=tap0", more=",mtu=4096")
    network.ip("link set tap0 mtu 1500")


def test_each_side_hears_the_other_reject(network, cm_guest):
    with start_rping(network, "refuse") as server:
        server.expect("listening")
        assert "REJECTED, error 28" in cm_guest.run(f"! {RPING} -c -a {CM_IPV4.sluice}")
        server.check()
    with start_rping(network, CM_IPV4.linux) as client:
        assert client.wait() == 1 and "nothing listens on that port" in client.output
    assert cm_guest.kernel_trouble() == []


def start_unmodified(network, command):
    """Debian's own program, on the host."""
    return network.start([host_program("sluice-run"), "--port", af_packet("tap0"), "--ip",
                          f"{CM_IPV4.sluice}/24", *command.split()])


@pytest.mark.parametrize("server, client", [(f"{RPING} -s -a", f"{RPING} -c -a"),
                                            ("udaddy -b", "udaddy -s")], ids=["rping", "udaddy"])
def test_sluice_run_meets_linux_in_both_roles(network, cm_guest, server, client):
    with cm_guest.start(f"exec {server} {IPV4.linux}") as linux:
        linux.wait_for(lambda: "LISTEN" in cm_guest.run("rdma resource show cm_id"))
        with start_unmodified(network, f"{client} {IPV4.linux}") as sluice:
            sluice.check()
        linux.check()
    with start_unmodified(network, f"{server} {CM_IPV4.sluice}") as sluice:
        cm_guest.run(f"ip neighbour flush {CM_IPV4.sluice}; ping -c 1 -w 60 {CM_IPV4.sluice}")
        cm_guest.run(f"{client} {CM_IPV4.sluice}")
        sluice.check()
