# SPDX-License-Identifier: BSD-3-Clause
"""Traffic through a bottleneck, with scapy as the judge of the marks and the CNPs."""

from scapy.contrib.roce import BTH, cnp
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

from programs import BUILD, json_lines, pair, run
from roce import scapy_icrc

BOTTLENECK = "soft,bottleneck_mbps=20,bottleneck_kib=8,mark_kib=1"


def test_marks_draw_the_cnp_that_scapy_builds(tmp_path):
    path = tmp_path / "marks.pcap"
    pair(f"write_bw --size 4k --mtu 256 --count 8 --verify --device {BOTTLENECK} --pcap", path)
    frames = [frame for frame, _ in RawPcapReader(str(path))]
    cnps = [frame for frame in frames if frame[42] == 0x81]
    assert cnps
    for frame in cnps[:20]:
        packet = Ether(frame)
        assert packet[IP].tos == 0xc2
        expected = packet.copy()
        expected[BTH].underlayer.remove_payload()
        assert bytes(expected / cnp(packet[BTH].dqpn)) == frame == frame[:-4] + scapy_icrc(frame)


def test_eight_senders_all_get_through():
    plain, marked = json_lines(run(BUILD / "app/test/sluice-congestion-bench", 1, 200))
    assert plain["overflowed"] > 0 and plain["marked"] == plain["cnps"] == 0
    assert marked["marked"] > 0 and marked["cnps"] > 0
