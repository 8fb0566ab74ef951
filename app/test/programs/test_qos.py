# SPDX-License-Identifier: BSD-3-Clause
"""Priorities and pause frames on the wire, with scapy and tshark as judges, and sluice-info."""

import shutil

import pytest
from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import RawPcapReader

from programs import INFO, json_lines, pair, run

BOTTLENECK = "bottleneck_mbps=20,bottleneck_kib=8"


@pytest.mark.parametrize("work", [
    "read_bw", "write_bw --ip 2001:db8::1/64", "write_bw --transport uc",
    "send_bw --transport ud", "read_bw --transport xrc", "read_bw --transport dc"])
def test_class_and_level_reach_the_wire_both_ways(tmp_path, work):
    path = tmp_path / "marks.pcap"
    pair(f"{work} --size 64 --count 3 --device soft,vlan=7,traffic_class=104,service_level=5 "
         "--pcap", path)
    marks = set()
    for frame, _ in RawPcapReader(str(path)):
        packet = Ether(frame)
        traffic_class = packet[IP].tos if IP in packet else packet[IPv6].tc
        marks.add((packet[Dot1Q].vlan, packet[Dot1Q].prio, traffic_class >> 2))
    assert marks == {(7, 5, 26)}


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_tshark_decodes_the_pauses_of_a_full_buffer(tmp_path):
    paths = [tmp_path / "pfc.pcap", tmp_path / "pause.pcap"]
    for keys, path in zip(["pfc=0", "pause=on"], paths):
        pair(f"read_bw --size 16k --mtu 1024 --count 4 --verify --device soft,{BOTTLENECK},{keys} "
             "--pcap", path)
    assert run("mergecap", "-a", "-w", tmp_path / "both.pcap", *paths).returncode == 0
    fields = ["eth.dst", "macc.opcode", "macc.pause_time", "macc.cbfc.enbv",
              "macc.cbfc.pause_time.c0", "macc.cbfc.pause_time.c1", "_ws.expert"]
    done = run("tshark", "-n", "-r", tmp_path / "both.pcap", "-Y", "macc", "-T", "fields",
               *[f"-e{field}" for field in fields])
    assert {tuple(line.split()) for line in done.stdout.splitlines()} == {
        ("01:80:c2:00:00:01", *rest) for time in ("65535", "0")
        for rest in [("0x0001", time), ("0x0101", "0x0001", time, "0")]}


def test_info_shows_what_the_arguments_set():
    [device] = json_lines(run(
        INFO, "--json", "--device",
        "soft,pfc=[3,4],trust=dscp,dscp_map=[26:4,0:1],prio_tc=[0:1,3:0],tc_bw=[0:70,1:30],"
        "ecn_rp=3,dcqcn=[rp_time_reset:600,np_cnp_dscp:46]"))
    dscp_map = [dscp // 8 for dscp in range(64)]
    dscp_map[26], dscp_map[0] = 4, 1
    assert device["qos"] == {
        "pause": "off", "pfc": [3, 4], "trust": "dscp", "dscp_map": dscp_map,
        "prio_tc": [1, 1, 2, 0, 4, 5, 6, 7], "tc_bw": [70, 30] + ["strict"] * 6,
        "ecn_rp": [3], "ecn_np": list(range(8))}
    assert {"rp_time_reset": 600, "np_cnp_dscp": 46, "rp_gd": 11}.items() <= device["dcqcn"].items()
    assert device["link"] == {"speed_mbps": 1000, "fec": "unknown", "module": "unknown"}
    assert device["link_counters"]["tx_prio7_pause"] == 0
