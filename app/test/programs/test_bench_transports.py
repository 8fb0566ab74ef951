# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench on the other transports, with shared queues, and with many QPs."""

import pytest
from scapy.utils import rdpcap

from programs import BENCH, json_lines, pair, run

FAULTS = "--loss 2% --reorder 2% --duplicate 2% --corrupt 2% --seed 7 --ack-timeout 13"
BTH_OFFSET = 14 + 20 + 8
OPCODE_CLASSES = {"rc": 0, "uc": 1, "dc": 2, "ud": 3, "xrc": 5}
RELIABLE = ["write_bw --size 3k --mtu 1024 --qps 2", "read_bw --size 3k --mtu 1024",
            "send_bw --size 3k --mtu 1024 --qps 3 --srq", "atomic_bw --atomic cas",
            "write_lat --imm"]
UNRELIABLE = ["write_bw --transport uc --size 9001 --qps 2", "send_bw --transport uc --size 9001",
              "send_bw --transport ud --qps 3 --srq", "write_lat --transport uc --size 5k",
              "send_lat --transport ud"]


def frames(capture):
    return [bytes(frame) for frame in rdpcap(str(capture))]


@pytest.mark.parametrize("transport", ["xrc", "dc"])
@pytest.mark.parametrize("work", RELIABLE)
def test_reliable_transports_lose_nothing(work, transport, tmp_path):
    count = 20 if "_lat" in work else 100
    result = pair(f"{work} --transport {transport} --verify --count {count} {FAULTS} "
                  "--ack-timeout 14", "--pcap", tmp_path / "x")
    assert result["messages"] == count and result["retransmits"] > 0 and "lost" not in result
    classes = [frame[BTH_OFFSET] >> 5 for frame in frames(tmp_path / "x")]
    assert max(classes, key=classes.count) == OPCODE_CLASSES[transport]


@pytest.mark.parametrize("work", UNRELIABLE)
def test_a_clean_link_loses_nothing(work):
    count = 100 if "_lat" in work else 3001
    # A device that runs ahead of a slow receiver drops what finds no receive, as a card does.
    result = pair(f"{work} --verify --count {count} --ack-timeout 22 --device soft,progress=inline")
    assert (result["messages"], result["lost"], result["duplicates"]) == (count, 0, 0)


@pytest.mark.parametrize("work", UNRELIABLE)
def test_what_arrives_through_faults_is_right(work):
    count = 40 if "_lat" in work else 1000
    result = pair(f"{work} --verify --count {count} {FAULTS}")
    assert 0 < result["lost"] < count == result["messages"]
    assert result["msg_per_s"] * result["seconds"] == pytest.approx(count - result["lost"], 0.01)


def test_losses_and_duplicates_are_those_on_the_wire(tmp_path):
    result = pair("send_bw --transport ud --size 8 --count 500 --loss 10% --duplicate 10%",
                  "--pcap", tmp_path / "x")
    sent = [frame for frame in frames(tmp_path / "x") if frame[BTH_OFFSET] == 0x65]
    assert result["lost"] == 500 - len(set(sent)) > 0
    assert result["duplicates"] == len(sent) - len(set(sent)) > 0


@pytest.mark.parametrize("work, mac", [("send_bw", "01005e7c00"),
                                       ("send_lat --ip 2001:db8::1/64", "3333000000")])
def test_multicast_goes_to_the_group_and_not_back(work, mac, tmp_path):
    result = pair(f"{work} --transport ud --multicast --verify --count 100 --ack-timeout 22",
                  "--pcap", tmp_path / "x")
    assert (result["multicast"], result["lost"], result["duplicates"]) == (True, 0, 0)
    assert sum(frame.hex().startswith(mac) for frame in frames(tmp_path / "x")) >= 100


def test_losing_everything_is_an_error():
    done = run(BENCH, *"send_bw --pair --transport ud --loss 100% --count 5".split())
    assert done.returncode == 1 and "every message was lost" in done.stderr


def test_all_sizes_of_a_datagram():
    results = json_lines(run(BENCH, *"send_bw --pair --json --transport ud --size all --mtu 512 "
                                     "--count 2".split()))
    assert [result["size"] for result in results] == [1 << power for power in range(1, 10)]


@pytest.mark.parametrize("work", [
    "send_bw --size 5k --qps 4 --srq --lkey dma --verify", "read_bw --lkey dma --verify",
    "write_bw --size 8 --qps 300 --idle-qps 300", "send_lat --transport dc --idle-qps 2 --verify",
    "send_bw --transport xrc --qps 3 --size 8", "send_bw --size 64 --inline-receive 64 --verify",
    "send_lat --transport dc --inline-receive 8 --verify", "read_lat --inline-receive 8 --verify"])
def test_shapes_of_queues(work):
    assert pair(f"{work} --count 1500")["messages"] == 1500
