# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench flush_bw and flush_lat."""

import os

import pytest
from scapy.utils import RawPcapReader

import roce as op
from programs import BENCH, pair, run

CARD = "--device soft,profile=connectx"


@pytest.mark.parametrize("device, method, opcode", [("", "FLUSH", op.FLUSH),
                                                    (CARD, "READ", op.READ_REQUEST)])
def test_each_burst_ends_with_a_flush_on_the_wire(tmp_path, device, method, opcode):
    result = pair(f"flush_bw {device} --size 8 --count 130 --ack-timeout 22 --pcap",
                  tmp_path / "frames")
    assert (result["flush"], result["method"], result["writes_per_flush"]) == \
        ("visibility", method, 64)
    assert result["messages"] == 130 and "local_msg_per_s" not in result
    opcodes = [frame[42] for frame, _ in RawPcapReader(str(tmp_path / "frames"))]
    assert [each for each in opcodes if each in (op.WRITE_ONLY, opcode)] == \
        ([op.WRITE_ONLY] * 64 + [opcode]) * 2 + [op.WRITE_ONLY] * 2 + [opcode]


@pytest.mark.parametrize("work", [
    "flush_lat --count 20", "flush_lat --count 20 --verify",
    "flush_bw --size 1000 --count 500 --burst 7 --depth 30 --qps 2",
    "flush_bw --size 5000 --count 300 --verify --loss 0.02 --duplicate 0.05"])
def test_persistent_flushes_stand_beside_a_local_loop(disk_folder, work):
    result = pair(f"{work} --flush persistence --folder", disk_folder)
    assert result["flush"] == "persistence" and result["local_msg_per_s"] > 0
    assert os.listdir(disk_folder) == []


@pytest.mark.parametrize("arguments, reason", [
    (f"flush_bw --flush persistence {CARD}", "SLUICE_CAP_FLUSH_PERSISTENCE"),
    ("flush_bw --flush persistence --folder /dev/shm", "cannot persist"),
    ("flush_bw --flush persistence --folder /nonexistent", "give another --folder"),
    ("write_bw --flush visibility", "--flush does not apply"),
    ("flush_bw --imm", "--imm does not apply")])
def test_what_cannot_be_done_is_refused(arguments, reason):
    done = run(BENCH, *arguments.split(), "--pair", "--size", "8")
    assert done.returncode in (1, 2) and reason in done.stderr
