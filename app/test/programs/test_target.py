# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench target, with a peer made of scapy at the other end of a private veth pair."""

import json
import select
import signal
import socket
import struct
from contextlib import contextmanager

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.l2 import ARP, Ether

import roce as op
from cable import private_cable
from programs import BENCH, DEADLINE, finish, started

ETH_P_IP, ETH_P_ARP = 0x0800, 0x0806
PEER_MAC, PEER_QPN, FIRST_PSN = "02:00:00:00:00:02", 0x123, 0xfffffe
MTU, LENGTH = 1024, 65536
NAK_REMOTE_ACCESS = 0x62
BTH_END = 14 + 20 + 8 + 12


class Peer:
    def __init__(self, wire, process):
        assert select.select([process.stdout], [], [], DEADLINE)[0]
        line = process.stdout.readline()
        assert line, finish(process).stderr
        self.wire, self.process, self.target = wire, process, json.loads(line)
        self.psn = FIRST_PSN

    def send(self, opcode, body, psns=1, ackreq=1):
        pad = -len(body) % 4
        self.wire.send(bytes(
            Ether(src=PEER_MAC, dst=self.target["mac"]) /
            IP(src="192.0.2.2", dst="192.0.2.1", flags="DF") /
            UDP(sport=50000, dport=op.UDP_PORT, chksum=0) /
            BTH(opcode=opcode, dqpn=self.target["qpn"], psn=self.psn, ackreq=ackreq, padcount=pad) /
            (body + bytes(pad))))
        self.psn = (self.psn + psns) % (1 << 24)

    def expect(self, opcode):
        """What follows the BTH of the next packet."""
        frame = self.wire.recv(9000)
        header = Ether(frame)[BTH]
        assert (header.opcode, header.dqpn) == (opcode, PEER_QPN)
        assert op.scapy_icrc(frame) == frame[-4:]
        return frame[BTH_END:len(frame) - 4 - header.padcount]

    def reth(self, offset, length):
        return struct.pack(">QII", self.target["addr"] + offset, self.target["rkey"], length)

    def read(self, offset, length):
        self.send(op.READ_REQUEST, self.reth(offset, length))
        return self.expect(op.READ_ONLY)[4:]

    def atomic(self, opcode, operand, compare=0):
        self.send(opcode, struct.pack(">QIQQ", self.target["addr"], self.target["rkey"], operand,
                                      compare))
        return int.from_bytes(self.expect(op.ATOMIC_ACK)[4:], "big")

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return finish(self.process)


@contextmanager
def target(*options):
    with private_cable("target", "tester"):
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire, started(
                BENCH, "target", "--port", "net_af_packet0,iface=target", "--ip", "192.0.2.1/24",
                "--peer", "192.0.2.2", "--peer-mac", PEER_MAC, "--peer-qpn", hex(PEER_QPN),
                "--peer-psn", FIRST_PSN, "--mtu", MTU, "--size", "64k", "--json",
                *options) as process:
            wire.bind(("tester", ETH_P_IP))
            wire.settimeout(DEADLINE)
            yield Peer(wire, process)


@pytest.fixture
def peer():
    with target() as made:
        yield made


def test_it_announces_a_zeroed_region_and_ends_cleanly(peer):
    assert list(peer.target) == ["mac", "qpn", "psn", "addr", "rkey", "length"]
    assert peer.target["length"] == LENGTH
    assert peer.read(LENGTH - MTU, MTU) == bytes(MTU)
    done = peer.interrupt()
    assert done.returncode == 0 and done.stdout == ""


def test_it_answers_arp_and_ping(peer):
    peer.wire.send(bytes(Ether(src=PEER_MAC, dst=peer.target["mac"]) /
                         IP(src="192.0.2.2", dst="192.0.2.1") / ICMP(id=7) / (b"ping" * 99)))
    pong = Ether(peer.wire.recv(9000))[ICMP]
    assert (pong.type, pong.id, pong.load) == (0, 7, b"ping" * 99)
    peer.wire.bind(("tester", ETH_P_ARP))
    peer.wire.send(bytes(Ether(src=PEER_MAC, dst="ff:ff:ff:ff:ff:ff") /
                         ARP(hwsrc=PEER_MAC, psrc="192.0.2.2", pdst="192.0.2.1")))
    answer = Ether(peer.wire.recv(9000))[ARP]
    assert (answer.op, answer.hwsrc, answer.psrc) == (2, peer.target["mac"], "192.0.2.1")


def test_what_is_written_can_be_read(peer):
    data = bytes(range(251)) * 10
    peer.send(op.WRITE_FIRST, peer.reth(3, len(data)) + data[:MTU], ackreq=0)
    peer.send(op.WRITE_MIDDLE, data[MTU:2 * MTU], ackreq=0)
    peer.send(op.WRITE_LAST, data[2 * MTU:])
    assert peer.expect(op.ACK)[0] < 0x20
    peer.send(op.READ_REQUEST, peer.reth(2, len(data) + 2), psns=3)
    assert peer.expect(op.READ_FIRST)[4:] + peer.expect(op.READ_MIDDLE) + \
        peer.expect(op.READ_LAST)[4:] == b"\0" + data + b"\0"


def test_atomics(peer):
    assert peer.atomic(op.FETCH_ADD, 5) == 0
    assert peer.atomic(op.COMPARE_SWAP, 7, compare=4) == 5
    assert peer.atomic(op.COMPARE_SWAP, 9, compare=5) == 5
    assert peer.read(0, 8) == struct.pack("=Q", 9)


def test_receives_stay_posted_and_leave_the_region_alone(peer):
    for _ in range(300):
        peer.send(op.SEND_ONLY, b"hello")
        assert peer.expect(op.ACK)[0] < 0x20
    assert peer.read(0, 8) == bytes(8)
    assert "Received 300 messages" in peer.interrupt().stderr


def test_on_uc_it_takes_messages_and_answers_none():
    unreliable = 0x20
    with target("--transport", "uc") as peer:
        peer.send(unreliable | op.SEND_ONLY, b"hello", psns=5)
        peer.send(unreliable | op.WRITE_ONLY_IMM, peer.reth(0, 4) + b"imm!data")
        peer.wire.send(bytes(Ether(src=PEER_MAC, dst=peer.target["mac"]) /
                             IP(src="192.0.2.2", dst="192.0.2.1") / ICMP()))
        assert ICMP in Ether(peer.wire.recv(9000))
        assert "Received 2 messages, 0 errors" in peer.interrupt().stderr


def test_a_write_past_the_end_is_refused_and_reported(peer):
    peer.send(op.WRITE_ONLY, peer.reth(LENGTH - 3, 4) + b"over")
    assert peer.expect(op.ACK)[0] == NAK_REMOTE_ACCESS
    assert peer.interrupt().returncode != 0


def test_its_memory_takes_an_atomic_write_and_a_flush_but_cannot_persist(peer):
    peer.send(op.ATOMIC_WRITE, peer.reth(8, 8) + b"8 bytes!")
    assert len(peer.expect(op.READ_ONLY)) == 4
    peer.send(op.FLUSH, struct.pack(">I", 1) + peer.reth(0, LENGTH))
    assert len(peer.expect(op.READ_ONLY)) == 4
    assert peer.read(8, 8) == b"8 bytes!"
    peer.send(op.FLUSH, struct.pack(">I", 2) + peer.reth(0, LENGTH))
    assert peer.expect(op.ACK)[0] == NAK_REMOTE_ACCESS


def test_with_a_folder_it_can(disk_folder):
    with target("--folder", disk_folder) as peer:
        peer.send(op.WRITE_ONLY, peer.reth(0, 4) + b"kept")
        peer.expect(op.ACK)
        peer.send(op.FLUSH, struct.pack(">I", 2) + peer.reth(0, 4))
        while Ether(peer.wire.recv(9000, socket.MSG_PEEK))[BTH].opcode == op.ACK:
            assert peer.expect(op.ACK)[0] < 0x20  # for the WRITE again, if the sync takes a while
        assert len(peer.expect(op.READ_ONLY)) == 4
        [file] = disk_folder.iterdir()
        assert file.read_bytes() == b"kept" + bytes(LENGTH - 4)
