# SPDX-License-Identifier: BSD-3-Clause
"""
Linux's mlx5 drivers on each card profile, in one guest. The commands that they send to each card
are then compared with those that the PMD sends to the same profile. The order of the tests matters.
"""

import re
import subprocess
from dataclasses import dataclass

import pytest

from lab.machine import Machine, vfio_user_address
from lab.programs import af_packet, host_program
from lab.root import CHECKOUT


@dataclass(frozen=True)
class Card:
    index: int
    profile: str
    device_id: int
    refusals: tuple[str, ...] = ()  # of commands that Linux sends anyway, and does without

    @property
    def address(self):
        return f"192.0.2.{10 + self.index}"

    @property
    def arguments(self):
        return f"profile={self.profile},mac=02:00:00:00:03:0{self.index}"

    def runs(self, script):
        return (f"link=eth{self.index} device=mlx5_{self.index} ip netns exec eth{self.index} "
                f"bash -e -o pipefail <<'END'\n{script}\nEND\n")


CARDS = [Card(0, "cx4", 0x1015),
         Card(1, "cx5", 0x1017, ("CREATE_UCTX",)),
         Card(2, "cx6dx", 0x101d, ("CREATE_UCTX",)),
         Card(3, "cx7", 0x1021, ("CREATE_UCTX",)),
         Card(4, "cx5-vf", 0x1018, ("CREATE_UCTX", "ACCESS_REG"))]
# On the others Linux fills its keys by UMR, and sends no list of pages to compare.
WITHOUT_UMR = Card(5, "cx5,umr=limited", 0x1017)
each_card = pytest.mark.parametrize("card", CARDS, ids=lambda card: card.profile)
HASH_KEY = b"A key of forty bytes for a Toeplitz hash"  # as in objects.h

# Their own tests compare these with Linux's: test_dcb_* in test_linux_drivers.py.
QOS = {"QUERY_CONG_PARAMS", "MODIFY_CONG_PARAMS", "QUERY_CONG_STATISTICS",
       "QUERY_CONG_STATUS", "MODIFY_CONG_STATUS"}


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    return tmp_path_factory.mktemp("traces")


@pytest.fixture(scope="module")
def guest(guest_build, network, start_nic, boot, traces):
    cards = [*CARDS, WITHOUT_UMR]
    sockets = []
    for card in cards:
        network.veth(f"card{card.index}", f"wire{card.index}")
        sockets.append(start_nic(
            "--port", af_packet(f"card{card.index}"), "--device",
            f"soft,{card.arguments},device_trace={traces}/linux{card.index}").socket)
    network.bridge("switch", *(f"wire{card.index}" for card in cards))
    running = boot(Machine(memory_mib=1536, vfio_user=sockets))
    # By default Linux would make 6,000 spare keys on each physical function.
    running.run("modprobe mlx5_core prof_sel=3; modprobe -a mlx5_ib ib_uverbs 8021q\n"
                "mount -t debugfs none /sys/kernel/debug")
    for card in cards:
        running.run(f"ip netns add eth{card.index}\n"
                    f"ip link set eth{card.index} netns eth{card.index}\n" + card.runs(f"""
            ip link set lo up; ip address add {card.address}/24 dev $link; ip link set $link up
            ip neighbour add 192.0.2.3 lladdr 02:00:00:00:01:00 dev $link"""))
    return running


@each_card
def test_linux_drives_it(guest, card):
    """It talks to the next card, by the network stack and by RDMA."""
    peer = CARDS[(card.index + 1) % len(CARDS)]
    pingpong = "ibv_rc_pingpong -c -e -g 1 -n 10 -d $device"
    assert int(guest.run(f"cat /sys/bus/pci/devices/{vfio_user_address(card.index)}/device"),
               16) == card.device_id
    guest.run(card.runs(f"ping -c 1 -w 120 -s 3000 {peer.address}"))
    with guest.start(peer.runs(
            f"{pingpong} &\nuntil ss -Hltn sport = 18515 | grep -q .; do kill -0 $!; sleep 0.1; "
            "done\necho ready; wait $!")) as server:
        server.expect("^ready")
        output = guest.run(card.runs(f"{pingpong} {peer.address}"))
        server.check()
    assert "10 iters in" in output and "invalid data" not in output


def test_linux_makes_every_object_and_unloads(guest, traces):
    for card in CARDS:
        guest.run(card.runs(f"""objects-by-verbs $device {'early' * (card.profile == 'cx4')}
            for state in off on off; do ethtool -K $link rxvlan $state; done
            ethtool -X $link hkey {HASH_KEY.hex(":")}
            ip link set $link allmulticast on promisc on
            ip link add link $link name vlan7 up type vlan id 7"""))
    guest.run(WITHOUT_UMR.runs("objects-by-verbs $device"))
    guest.run("""for card in /sys/kernel/debug/mlx5/0000*; do
            cqs=($card/CQs/*); cat ${cqs[0]}/num_cqes; done
        cat /sys/class/infiniband/*/ports/1/hw_counters/out_of_buffer
        rmmod mlx5_ib; rmmod mlx5_core""")
    assert not guest.kernel_trouble()
    for card in CARDS:
        trace = (traces / f"linux{card.index}").read_text()
        assert trace.splitlines()[-1].startswith("DISABLE_HCA ")
        assert set(re.findall(r"^(\w+) .* status=(?!0x00)", trace, re.M)) == set(card.refusals)


@each_card
def test_our_commands_differ_from_linux_only_as_listed(guest, traces, card):
    ours, theirs = traces / f"sluice{card.index}", traces / f"compared{card.index}"
    subprocess.run([host_program("test/lab/objects-by-sluice"),
                    f"soft,{card.arguments},port=[net_null0,no-rx=1],ip={card.address}/24,"
                    f"mtu=1024,trace={ours}"], check=True, timeout=300)
    without_umr = (traces / f"linux{WITHOUT_UMR.index}").read_text()
    keys = re.findall(r"^CREATE_MKEY .*\n", without_umr, re.M)
    theirs.write_text((traces / f"linux{card.index}").read_text() + "".join(keys))
    result = subprocess.run([CHECKOUT / "devtools/compare_commands.py", ours, theirs],
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


def test_no_command_of_the_driver_is_left_out(guest, traces):
    source = "".join(path.read_text() for path in (CHECKOUT / "drivers/hca").rglob("*.[ch]"))
    opcodes = (CHECKOUT / "drivers/common/opcodes.def").read_text()
    commands = re.findall(r"^COMMAND\((\w+),", opcodes, re.M)
    named = set(re.findall(r"\bHW_CMD_(\w+)", source)) & set(commands)
    sent = set(re.findall(r"^\w+", (traces / "sluice2").read_text(), re.M))
    assert len(named) > 80 and named - sent - QOS == set()
