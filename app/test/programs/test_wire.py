# SPDX-License-Identifier: BSD-3-Clause
"""A --pcap of every operation, judged by tshark and scapy."""

import shutil
from collections import defaultdict

import pytest
from scapy.utils import RawPcapReader

import roce as op
from programs import pair, run

SHORT, LONG = "--size 61", "--size 1001"  # one packet, and four; both need padding
OPCODES = {
    f"send_bw {SHORT}": {op.SEND_ONLY, op.ACK},
    f"send_bw {SHORT} --imm": {op.SEND_ONLY_IMM, op.ACK},
    f"send_bw {LONG}": {op.SEND_FIRST, op.SEND_MIDDLE, op.SEND_LAST, op.ACK},
    f"send_bw {LONG} --imm": {op.SEND_FIRST, op.SEND_MIDDLE, op.SEND_LAST_IMM, op.ACK},
    f"write_bw {SHORT}": {op.WRITE_ONLY, op.ACK},
    f"write_bw {SHORT} --imm": {op.WRITE_ONLY_IMM, op.ACK},
    f"write_bw {LONG}": {op.WRITE_FIRST, op.WRITE_MIDDLE, op.WRITE_LAST, op.ACK},
    f"write_bw {LONG} --imm": {op.WRITE_FIRST, op.WRITE_MIDDLE, op.WRITE_LAST_IMM, op.ACK},
    f"read_bw {SHORT}": {op.READ_REQUEST, op.READ_ONLY},
    f"read_bw {LONG}": {op.READ_REQUEST, op.READ_FIRST, op.READ_MIDDLE, op.READ_LAST},
    "atomic_bw --atomic add": {op.FETCH_ADD, op.ATOMIC_ACK},
    "atomic_bw --atomic cas": {op.COMPARE_SWAP, op.ATOMIC_ACK},
    f"write_bw {LONG} --ip 2001:db8::1/64": {op.WRITE_FIRST, op.WRITE_MIDDLE, op.WRITE_LAST,
                                             op.ACK},
}
IPV4_WORK = [work for work in OPCODES if "--ip" not in work]
FIELDS = ["infiniband.bth.opcode", "infiniband.reth.dmalen", "ip.checksum.status", "_ws.malformed"]
# These guess that a SEND's payload is theirs, and then find test data malformed.
PAYLOAD_GUESSERS = ["rpcordma", "smb_direct", "iser", "nvme-rdma", "smc", "lnet", "infiniband_sdp"]


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    paths = {work: folder / f"{index}.pcap" for index, work in enumerate(OPCODES)}
    for work, path in paths.items():
        pair(f"{work} --mtu 256 --count 3 --ack-timeout 22 --pcap", path)
    return paths


@pytest.fixture(scope="module")
def frames(captures):
    return {work: [frame for frame, _ in RawPcapReader(str(path))]
            for work, path in captures.items()}


@pytest.fixture(scope="module")
def decoded(captures, frames, tmp_path_factory):
    """tshark starts slowly, so it gets all the captures as one."""
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    joined = tmp_path_factory.mktemp("joined") / "all.pcap"
    assert run("mergecap", "-a", "-w", joined, *captures.values()).returncode == 0
    done = run("tshark", "-n", "-r", joined, "-o", "ip.check_checksum:TRUE", "-T", "fields",
               *[f"--disable-protocol={name}" for name in PAYLOAD_GUESSERS],
               *[f"-e{field}" for field in FIELDS])
    assert done.returncode == 0, done.stderr
    owners = [work for work in frames for _ in frames[work]]
    packets = defaultdict(list)
    for work, line in zip(owners, done.stdout.splitlines(), strict=True):
        packets[work].append(dict(zip(FIELDS, line.split("\t"), strict=True)))
    return packets


@pytest.mark.parametrize("work", OPCODES)
def test_tshark_decodes_it(decoded, work):
    packets = decoded[work]
    assert [packet for packet in packets if packet["_ws.malformed"]] == []
    assert {int(packet["infiniband.bth.opcode"]) for packet in packets} == OPCODES[work]
    assert {packet["ip.checksum.status"] for packet in packets} == \
        {"1" if work in IPV4_WORK else ""}
    lengths = [packet["infiniband.reth.dmalen"] for packet in packets]
    assert list(filter(None, lengths)) == \
        ([work.split()[2]] * 3 if work.startswith(("write", "read")) else [])


@pytest.mark.parametrize("work", IPV4_WORK)
def test_scapy_computes_the_same_icrc(frames, work):
    assert len(frames[work]) > 3
    assert [op.scapy_icrc(frame) for frame in frames[work]] == \
        [frame[-4:] for frame in frames[work]]
