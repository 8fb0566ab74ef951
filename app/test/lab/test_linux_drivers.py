# SPDX-License-Identifier: BSD-3-Clause
"""
Linux's own mlx5 drivers on sluice-nic. One guest has two cards and a virtio NIC with Soft-RoCE,
each in its own network namespace, so that all traffic crosses the host's switch. The last tests
unload the drivers, so the order matters.
"""

import json
import os
import re
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from interop_run import SLUICE_MAC, Link, exchange
from lab.machine import Machine, TapNic, vfio_user_address
from lab.programs import af_packet, host_program

MESSAGES = 40
TRANSFER_BYTES = 1 << 20


@dataclass(frozen=True)
class End:
    number: int
    link: str  # its interface in the guest
    device: str
    wire: str  # the switch's port, which receives what it sends
    prefix: str = ""  # runs a command in its namespace

    @property
    def mac(self):
        return f"02:00:00:00:02:0{self.number}"

    def address(self, version=4):
        return f"192.0.2.{self.number}" if version == 4 else f"2001:db8::{self.number}"


CARD = End(1, "eth1", "mlx5_0", "wire1", "ip netns exec eth1")
OTHER_CARD = End(2, "eth2", "mlx5_1", "wire2", "ip netns exec eth2")
RXE = End(3, "eth0", "rxe0", "tap0")
PMD = End(4, "pmd", "", "wire4")  # on the host
GID = {4: 1, 6: 2}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    return {card: folder / card.device for card in (CARD, OTHER_CARD)}


@pytest.fixture(scope="module")
def guest(guest_build, network, start_nic, boot, traces):
    cards = []
    # rdma-core's mlx5 tests run only on a card with Mellanox's vendor number.
    for card, keys in ((CARD, "profile=connectx"), (OTHER_CARD, "umr=limited")):
        network.veth(f"card{card.number}", card.wire)
        cards.append(start_nic(
            "--port", af_packet(f"card{card.number}"), "--device",
            f"soft,mac={card.mac},device_trace={traces[card]},{keys}"))
    network.veth(PMD.link, PMD.wire)
    network.bridge("switch", CARD.wire, OTHER_CARD.wire, PMD.wire, network.tap(RXE.wire))
    running = boot(Machine(cpus=2, memory_mib=1536, iommu=True, hugepages=160,
                           kernel_arguments="iommu=pt", nics=[TapNic(RXE.wire)],
                           vfio_user=[card.socket for card in cards]))
    # Without offloads, the virtio end makes and checks every checksum in Linux's own code.
    running.run("modprobe -a mlx5_ib rdma_ucm 8021q crc32_generic rdma_rxe\n"
                "ethtool -K eth0 tx off gro off; rdma link add rxe0 type rxe netdev eth0")
    for end in (RXE, CARD, OTHER_CARD):
        if end is not RXE:
            running.run(f"ip netns add {end.link}; ip link set {end.link} netns {end.link}")
        run(running, end, f"""ip link set lo up
            sysctl net.ipv6.conf.{end.link}.accept_dad=0
            ip address add {end.address()}/24 dev {end.link}; ip link set {end.link} up
            ip address add {end.address(6)}/64 dev {end.link}""")
    for card in (CARD, OTHER_CARD):
        run(running, card, f"ping -c 1 -w 120 {RXE.address()}")
    return running


def start(guest, end, script):
    return guest.start(f"exec {end.prefix} bash -e -o pipefail <<'END'\n{script}\nEND")


def run(guest, end, script):
    return start(guest, end, script).check()


def after_port(port, server):
    """A script that runs a server, and says "ready" once that listens on a TCP port."""
    return (f"{server} &\nuntil ss -Hltn sport = {port} | grep -q .; do kill -0 $!; sleep 0.1; done"
            "\necho ready; wait $!")


def converse(guest, serving, server, asking, client):
    """The client's output, once both have succeeded."""
    with start(guest, serving, server) as job:
        job.expect("^ready")
        output = run(guest, asking, client)
        job.check()
    return output


@contextmanager
def on_the_wire(network, end, frames):
    before = network.frames_received(end.wire)
    yield
    assert network.frames_received(end.wire) - before >= frames


def driver_complaints(guest):
    return guest.kernel_trouble() + [
        line for line in guest.run("dmesg --level=warn,err,crit").splitlines()
        # rdma-core's suite tries to make a CQ smaller than what it holds.
        if re.search("mlx5|infiniband", line) and "MODIFY_CQ(0x403) op_mod(0x1)" not in line]


def refused_commands(trace):
    """Each program asks for a DevX context, and does without."""
    return set(re.findall(r"^(\w+) .* status=(?!0x00)", trace.read_text(), re.M)) - {"CREATE_UCTX"}


def card_counters(guest):
    return {name: int(value) for name, value in
            re.findall(r"(\w+): (\d+)", run(guest, CARD, f"ethtool -S {CARD.link}"))}


def test_the_drivers_bind_and_no_command_is_refused(guest, traces):
    for card in (CARD, OTHER_CARD):
        assert "PORT_ACTIVE" in guest.run(f"ibv_devinfo -d {card.device}")
        assert not refused_commands(traces[card])
    assert not driver_complaints(guest)


@pytest.mark.parametrize("version, size", [(4, 1472), (6, 5001)])
def test_ping_short_and_long(guest, network, version, size):
    with on_the_wire(network, CARD, 2):
        run(guest, CARD, f"ping -c 1 -w 60 {RXE.address(version)}\n"
                         f"ping -c 1 -w 60 -s {size} {RXE.address(version)}")


def test_ping_on_a_vlan(guest):
    for end in (RXE, CARD):
        run(guest, end, f"ip link add link {end.link} name vlan7 up type vlan id 7\n"
                        f"ip address add 198.51.100.{end.number}/24 dev vlan7")
    run(guest, CARD, f"""ping -c 1 -w 60 -s 1001 198.51.100.{RXE.number}
        ethtool -K {CARD.link} rxvlan off; ping -c 1 -w 60 -s 1001 198.51.100.{RXE.number}
        ethtool -K {CARD.link} rxvlan on; ip link delete vlan7""")
    run(guest, RXE, "ip link delete vlan7")
    counters = card_counters(guest)
    assert counters["tx_added_vlan_packets"] >= 2 and counters["rx_removed_vlan_packets"] >= 1


@pytest.mark.parametrize("sender, receiver, version", [(CARD, RXE, 4), (CARD, RXE, 6),
                                                       (RXE, CARD, 4)],
                         ids=["out", "out-ipv6", "in"])
def test_tcp_carries_data_with_offloads(guest, sender, receiver, version):
    data = os.urandom(TRANSFER_BYTES + 1)
    (guest.share / "sent").write_bytes(data)
    before = card_counters(guest)
    converse(guest, receiver, after_port(5001, "busybox nc -l -p 5001 -e dd of=got bs=64k"),
             sender, f"cat sent >/dev/tcp/{receiver.address(version)}/5001")
    assert (guest.share / "got").read_bytes() == data
    offload = "tx_tso_packets" if sender is CARD else "rx_csum_complete"
    assert card_counters(guest)[offload] > before[offload]
    errors = run(guest, receiver, "nstat -asz TcpInCsumErrors IpExtInCsumErrors")
    assert re.findall(r"Errors +(\d+)", errors) == ["0", "0"]


def udp_arrivals(guest, ports):
    """Sends the card a datagram for each port. How many more each receive queue then has."""
    def by_queue():
        counters = card_counters(guest)
        return [counters[f"rx{queue}_csum_complete"] for queue in range(2)]

    before = by_queue()
    # Only long frames are counted as summed, so the short ping that follows them is not.
    run(guest, RXE, "".join(f"printf %200s >/dev/udp/{CARD.address()}/{port}\n" for port in ports)
        + f"ping -c 1 -w 60 -s 16 {CARD.address()}")
    return [after - earlier for after, earlier in zip(by_queue(), before)]


def test_flow_rules_and_rss_steer(guest):
    rule = f"ethtool -N {CARD.link} flow-type udp4 dst-port"
    run(guest, CARD, f"{rule} 7000 action 0 loc 0; {rule} 7001 action 1 loc 1\n"
                     f"{rule} 7002 action -1 loc 2")
    assert udp_arrivals(guest, [7000] * 20)[0] >= 20
    assert udp_arrivals(guest, [7001] * 20)[1] >= 20
    assert sum(udp_arrivals(guest, [7002] * 20)) < 10
    run(guest, CARD, f"for rule in 0 1 2; do ethtool -N {CARD.link} delete $rule; done")
    assert min(udp_arrivals(guest, range(7000, 7064))) >= 8
    run(guest, CARD, f"ethtool -X {CARD.link} weight 0 1")
    assert udp_arrivals(guest, range(7000, 7064))[1] >= 64
    run(guest, CARD, f"ethtool -X {CARD.link} default")


def test_frames_for_another_mac_arrive_only_when_promiscuous(guest):
    run(guest, RXE, f"ip neighbour add 192.0.2.9 lladdr 02:00:00:00:02:09 dev {RXE.link}")

    def arrivals():
        before = card_counters(guest)["rx_csum_complete"]
        run(guest, RXE, "for _ in {1..20}; do printf %200s >/dev/udp/192.0.2.9/7000; done\n"
                        f"ping -c 1 -w 60 -s 16 {CARD.address()}")
        return card_counters(guest)["rx_csum_complete"] - before

    assert arrivals() < 10
    # Linux warns of promiscuous mode while it strips VLAN tags, on any card.
    run(guest, CARD, f"ethtool -K {CARD.link} rxvlan off; ip link set {CARD.link} promisc on")
    assert arrivals() >= 20
    run(guest, CARD, f"ip link set {CARD.link} promisc off")


# Soft-RoCE has no XRC. rdma-core takes the short messages from their CQEs, of both sizes.
@pytest.mark.parametrize("program, far, version", [
    ("ibv_rc_pingpong -c", RXE, 4), ("ibv_rc_pingpong -c -e", RXE, 6),
    ("ibv_rc_pingpong -c -e", OTHER_CARD, 4), ("ibv_ud_pingpong -c -e -s 1000", RXE, 4),
    ("ibv_uc_pingpong -c -e", RXE, 4), ("ibv_srq_pingpong -c -e -q 4", RXE, 4),
    ("ibv_rc_pingpong -c -s 24", OTHER_CARD, 4),
    ("env MLX5_CQE_SIZE=128 ibv_srq_pingpong -c -q 2 -s 60", OTHER_CARD, 4),
    ("ibv_xsrq_pingpong -e", OTHER_CARD, 4)], ids=lambda value: getattr(value, "device", value))
def test_pingpong(guest, network, program, far, version):
    command = f"{program} -g {GID[version]} -n {MESSAGES}"
    with on_the_wire(network, CARD, MESSAGES), on_the_wire(network, far, MESSAGES):
        output = converse(guest, far, after_port(18515, f"{command} -d {far.device}"),
                          CARD, f"{command} -d {CARD.device} {far.address()}")
    assert re.search(f"^({MESSAGES} iters in|success)", output, re.MULTILINE)
    assert "invalid data" not in output


@pytest.mark.parametrize("serving, asking", [(RXE, CARD), (CARD, RXE)], ids=["asks", "serves"])
def test_rping(guest, network, serving, asking):
    command = f"rping -a {serving.address()} -C 5 -S 3000 -V"
    server = (f"{command} -s &\nuntil rdma resource show cm_id | grep -q LISTEN; do kill -0 $!\n"
              "sleep 0.1; done; echo ready; wait $!")
    with on_the_wire(network, CARD, 5 * 3):
        output = converse(guest, serving, server, asking, f"{command} -c -v")
    assert "rdma-ping-4" in output


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw", "ib_send_bw"])
@pytest.mark.parametrize("serving, asking", [(RXE, CARD), (CARD, OTHER_CARD)],
                         ids=["to-rxe", "between-cards"])
def test_perftest(guest, network, program, serving, asking):
    command = f"{program} -x {GID[4]} -F -n {MESSAGES} -s 8192 -m 1024 -t 4 -u 20"
    if program == "ib_read_bw":
        command += " -o 16"  # or it asks the card for as many READs at once as Soft-RoCE takes
    source = serving if program == "ib_read_bw" else asking
    with on_the_wire(network, source, MESSAGES * 8):
        output = converse(guest, serving, after_port(18515, f"{command} -d {serving.device}"),
                          asking, f"{command} -d {asking.device} {serving.address()}")
    assert re.search(rf"^ 8192 +{MESSAGES} ", output, re.MULTILINE)


def test_the_groups_of_port_counters_agree_with_the_switch(guest, network):
    before = network.frames_received(CARD.wire)
    counters = card_counters(guest)
    for name in "tx_packets_phy", "tx_prio0_packets":
        assert 0 < before <= counters[name] <= network.frames_received(CARD.wire)


@pytest.mark.parametrize("transport, loss", [("xrc", 0), ("xrc", 0.02), ("dc", 0), ("dc", 0.02)])
def test_our_pmd_and_linux_in_both_roles(guest, network, transport, loss):
    run(guest, CARD, f"ip neighbour replace {PMD.address()} lladdr {SLUICE_MAC} dev {CARD.link}")
    link = Link(PMD.link, PMD.address(), CARD.address(), CARD.device, CARD.mac, CARD.prefix)
    counters, _ = exchange(network, guest, link, transport, ack_timeout=17, loss=loss)
    assert counters["out_of_buffer"] > 0 and counters["rnr_nak_retry_err"] > 0
    assert (counters["fault_lost"] > 0) == (loss > 0)


# Soft-RoCE passes 102 generic tests. A test skips when Linux does not offer its feature, so those
# that we advertise are named too.
SUITE_GENERIC_PASSES = 125
SUITE_MLX5_MODULES = ["test_mlx5_dc", "test_mlx5_timestamp", "test_mlx5_cq", "test_mlx5_raw_wqe",
                      "test_mlx5_flow", "test_mlx5_huge_page", "test_mlx5_query_port"]
SUITE_MUST_PASS = ["(?<!odp_)xrc", "_mw", "^test_cqex", "resize_cq", "^test_flow", "^test_rss",
                   "^test_rdmacm", "^test_mlx5_timestamp", "test_dc_(atomic|send|rdma_write)$",
                   "scatter_to_cqe"]


def test_the_suite_of_rdma_core(guest, traces):
    selected = " ".join(f"--select {name}" for name in ["generic", *SUITE_MLX5_MODULES])
    start(guest, CARD, f"/src/app/test/rdma_core_suite.py {selected} --json suite.json "
                       "--expected /src/app/test/lab/rdma_core_failures.txt "
                       f"--deadline 600 --dev {CARD.device} --gid {GID[4]}").check(1500)
    results = json.loads((guest.share / "suite.json").read_text())
    passed = {name for name, result in results.items() if result["outcome"] == "passed"}
    assert sum(not name.startswith("test_mlx5") for name in passed) >= SUITE_GENERIC_PASSES
    for pattern in SUITE_MUST_PASS:
        wanted = {name for name in results if re.search(pattern, name)}
        assert wanted and not wanted - passed, pattern
    assert refused_commands(traces[CARD]) <= {"MODIFY_CQ"}


DCQCN = {
    "rp_clamp_tgt_rate": 1, "rp_clamp_tgt_rate_ati": 1, "rp_time_reset": 601, "rp_byte_reset": 602,
    "rp_threshold": 6, "rp_max_rate": 603, "rp_ai_rate": 604, "rp_hai_rate": 605,
    "rp_min_dec_fac": 60, "rp_min_rate": 606, "rp_rate_to_set_on_first_cnp": 607,
    "rp_dce_tcp_g": 608, "rp_dce_tcp_rtt": 609, "rp_rate_reduce_monitor_period": 610,
    "rp_initial_alpha_value": 611, "rp_gd": 10, "np_min_time_between_cnps": 612, "np_cnp_dscp": 46,
    "np_cnp_prio_mode": 1, "np_cnp_prio": 5}
CC_PARAMS = f"/sys/kernel/debug/mlx5/{vfio_user_address(0)}/cc_params"
IN_NAMESPACE = f"{CARD.prefix} %s {CARD.link}"
# Our arguments, and what sets the same in Linux.
QOS_SETTINGS = {
    "pause=rx": f"{IN_NAMESPACE % 'ethtool -A'} rx on tx off",
    "pause=tx": f"{IN_NAMESPACE % 'ethtool -A'} rx off tx on",
    "pfc=[3,4]": f"{IN_NAMESPACE % 'dcb pfc set dev'} prio-pfc 3:on 4:on",
    "trust=dscp,dscp_map=[26:4,48:7]": f"{IN_NAMESPACE % 'dcb app add dev'} dscp-prio 26:4 48:7",
    "prio_tc=[0:0,1:0,2:0,3:1,4:0,5:0,6:6,7:0],tc_bw=[0:70,1:30]":
        f"{IN_NAMESPACE % 'dcb ets set dev'} prio-tc all:0 3:1 6:6 "
        "tc-tsa all:strict 0:ets 1:ets tc-bw all:0 0:70 1:30",
    f"dcqcn=[{','.join(f'{name}:{value}' for name, value in DCQCN.items())}]":
        "mount -t debugfs none /sys/kernel/debug\n"
        + "".join(f"echo {value} >{CC_PARAMS}/{name}\n" for name, value in DCQCN.items()),
}


def qos_writes(trace):
    return re.findall(r"^(?:ACCESS_REG in=0805000000000000|MODIFY_CONG_\w+ in=)\w+",
                      trace.read_text(), re.M)


def qos_reads(trace):
    return set(re.findall(r"^(?:ACCESS_REG in=0805000000000001|QUERY_CONG_(?!STATUS)\w+ in=)\w+",
                          trace.read_text(), re.M))


def test_dcb_and_ethtool_write_what_our_arguments_do(guest, network, traces, tmp_path):
    def describe(keys):
        trace = tmp_path / "ours"
        output = network.run([host_program("sluice-info"), "--json", "--device",
                              f"soft,trace={trace}{keys}"])
        return trace, json.loads(output[output.index("{"):].splitlines()[0])

    at_opening = len(qos_writes(describe("")[0]))
    for keys, script in QOS_SETTINGS.items():
        before = len(qos_writes(traces[CARD]))
        guest.run(script)
        ours, description = describe(f",{keys}")
        assert qos_writes(ours)[at_opening:] == qos_writes(traces[CARD])[before:] != [], keys
    shown = run(guest, CARD, f"dcb pfc show dev {CARD.link}; dcb ets show dev {CARD.link}")
    assert "2:off 3:on 4:on 5:off" in shown and "tc-bw 0:70 1:30" in shown
    values = guest.run(f"cd {CC_PARAMS}; cat {' '.join(description['dcqcn'])}").split()
    assert [int(value) for value in values] == list(description["dcqcn"].values())
    # Linux shows the pauses of lossless priorities alone.
    names = {*card_counters(guest), *guest.run(
        f"ls /sys/class/infiniband/{CARD.device}/ports/1/hw_counters").split()}
    assert {name for name in description["link_counters"]
            if not re.search("prio[^34]_pause", name)} <= names
    assert qos_reads(ours) <= qos_reads(traces[CARD])
    assert refused_commands(traces[CARD]) <= {"MODIFY_CQ"}


def test_the_drivers_unload_with_no_warning(guest, traces):
    guest.run("rmmod mlx5_ib; rmmod mlx5_core")
    assert not driver_complaints(guest)
    for trace in traces.values():
        assert trace.read_text().splitlines()[-1].startswith("DISABLE_HCA ")


def test_the_vfio_driver_of_rdma_core_opens_the_card(guest):
    card = vfio_user_address(0)
    output = guest.run(f"bind-driver vfio-pci {card}; rdma-core-vfio {card}")
    assert "opened, worked and closed" in output
    assert not guest.kernel_trouble()
