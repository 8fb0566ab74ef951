# SPDX-License-Identifier: BSD-3-Clause
"""Stock testpmd forwarding through net_sluice, judged by scapy.

The tests here run wherever a module supplies the fixture `testpmd`: on the software HCA in
test_testpmd.py, and through VFIO in the lab. The port's cable is a veth, whose other end is ours.
"""

import re
import socket
import struct
import time

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.packet import Raw

PORT_MAC, PEER_MAC, SENDER_MAC = "02:00:00:00:00:aa", "02:00:00:00:00:bb", "02:00:00:00:00:cc"
QUEUES = 4
OPTIONS = ["--interactive", "--no-mlockall", "--total-num-mbufs=4096", f"--rxq={QUEUES}",
           f"--txq={QUEUES}", "--port-topology=loop", f"--eth-peer=0,{PEER_MAC}"]
DEADLINE = 180
WINDOW = 16  # frames in flight, which no queue on the way can overflow
ETH_P_ALL, SOL_PACKET, PACKET_AUXDATA, TP_STATUS_VLAN_VALID = 3, 263, 8, 0x10


class Wire:
    """A raw socket on an interface of this thread's network namespace."""

    def __init__(self, interface):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self.socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self.socket.bind((interface, ETH_P_ALL))
        self.socket.settimeout(DEADLINE)

    def receive(self):
        """Linux takes a tag off, and hands it over apart."""
        frame, [(_, _, extra)], _, _ = self.socket.recvmsg(16384, 64)
        status, *_, tag, _ = struct.unpack("IIIHHHH", extra)
        if status & TP_STATUS_VLAN_VALID:
            return frame[:12] + struct.pack("!HH", 0x8100, tag) + frame[12:]
        return frame

    def exchange(self, frames, answers_each=1):
        answers = []
        for first in range(0, len(frames), WINDOW):
            window = frames[first:first + WINDOW]
            for frame in window:
                self.socket.send(bytes(frame))
            answers += [self.receive() for _ in range(len(window) * answers_each)]
        return answers


class Testpmd:
    """write(TEXT) gives it input, and read() is all its output so far."""

    __test__ = False

    def __init__(self, write, read):
        self.write, self.read = write, read
        self.wire = None
        self.marks = 0

    def ask(self, *commands):
        """What it prints for them. A last command, which it refuses by number, marks the end."""
        self.marks += 1
        mark = f"Invalid port {1000 + self.marks}"
        before = len(self.read())
        self.write("".join(f"{line}\n" for line in
                           [*commands, f"show port stats {1000 + self.marks}"]))
        deadline = time.monotonic() + DEADLINE
        while mark not in (output := self.read()[before:]):
            assert time.monotonic() < deadline, self.read()
            time.sleep(0.01)
        assert not re.search(r"Bad arguments|Command not found|[Ff]ail|sluice:", output), output
        return output

    def forward(self, mode, frames, setup=(), undo=(), answers_each=1):
        """The frames that come back, and what testpmd printed meanwhile."""
        self.ask(f"set fwd {mode}", *setup, "clear port xstats 0", "start")
        before = len(self.read())
        answers = self.wire.exchange(frames, answers_each)
        totals = self.ask("stop", "show port xstats 0")
        output = self.read()[before:]
        self.ask(*undo)
        counts = {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", totals)}
        assert counts["rx_good_packets"] == counts["tx_good_packets"] == len(frames), totals
        assert counts["rx_missed_errors"] == counts["rx_errors"] == counts["tx_errors"] == 0, totals
        on_wire = sum(counts[f"tx_vport_{kind}_packets"]
                      for kind in ("unicast", "multicast", "broadcast"))
        assert on_wire == len(answers), totals
        return answers, output


def packet(number, length, ether=None, network=None, transport=None):
    """IPv4 or IPv6, and UDP or TCP, by the number, which picks the flow too."""
    ip = (IPv6(src=f"2001:db8::{number + 1:x}", dst="2001:db8:1::1", **(network or {}))
          if number & 1 else
          IP(src=f"192.0.2.{number % 250 + 1}", dst="198.51.100.1", **(network or {})))
    layer = (TCP if number & 2 else UDP)(sport=20000 + 7 * number, dport=9, **(transport or {}))
    payload = bytes((number + 3 * i) % 251 for i in range(length))
    return (ether or Ether(dst=PORT_MAC, src=SENDER_MAC)) / ip / layer / Raw(payload)


def mixture(count):
    return [packet(number, 18 + number * 37 % 1400) for number in range(count)]


def readdressed(frame):
    return bytes(Ether(dst=PEER_MAC, src=PORT_MAC))[:12] + bytes(frame)[12:]


def stopped(*commands):
    return ["port stop 0", *commands, "port start 0"]


def test_it_is_the_only_port_that_testpmd_takes(testpmd):
    summary = testpmd.ask("show port summary all", "show port info 0")
    assert "Number of available ports: 1" in summary and "Driver name: net_sluice" in summary
    assert f"MAC address: {PORT_MAC.upper()}" in summary and "Link status: up" in summary


def test_io_mode_returns_every_frame_as_it_came(testpmd):
    frames = mixture(300) + [
        packet(0, 100, Ether(dst="02:00:00:00:00:77", src=SENDER_MAC)),
        packet(1, 100, Ether(dst="33:33:00:00:00:05", src=SENDER_MAC)),
        packet(2, 100, Ether(dst=PORT_MAC, src=SENDER_MAC) / Dot1Q(vlan=9, prio=3)),
        Ether(dst="ff:ff:ff:ff:ff:ff", src=SENDER_MAC) / ARP(hwsrc=SENDER_MAC) / Raw(bytes(18))]
    answers, _ = testpmd.forward("io", frames)
    assert sorted(answers) == sorted(map(bytes, frames))


def test_mac_mode_readdresses_every_frame(testpmd):
    frames = mixture(300)
    answers, _ = testpmd.forward("mac", frames)
    assert sorted(answers) == sorted(map(readdressed, frames))


def checksums_by(who):
    return [f"csum set {layer} {who} 0" for layer in ("ip", "udp", "tcp")]


def test_csum_mode_finds_and_mends_bad_checksums(testpmd):
    good = mixture(120)
    bad_ip = [number % 6 == 0 for number in range(len(good))]
    bad_l4 = [number % 5 == 0 for number in range(len(good))]
    frames = [packet(number, len(frame[Raw]), network={"chksum": 1} if bad_ip[number] else {},
                     transport={"chksum": 1} if bad_l4[number] else {})
              for number, frame in enumerate(good)]
    answers, output = testpmd.forward(
        "csum", frames, undo=stopped(*checksums_by("sw")),
        setup=stopped(*checksums_by("hw"), *(f"port config 0 rx_offload {layer}_cksum on"
                                             for layer in ("ipv4", "udp", "tcp"))))
    assert sorted(answers) == sorted(map(readdressed, good))
    assert re.search(rf"Bad-ipcsum: {sum(bad_ip)} +Bad-l4csum: {sum(bad_l4)} ", output), output


def test_csum_mode_cuts_segments_by_tso(testpmd):
    size, pieces = 300, 5
    frames, segments = [], []
    for number in (2, 3, 6, 7):
        whole = packet(number, size * pieces - 99, transport={"seq": 2**32 - 400, "flags": "PA"})
        frames.append(whole)
        for index in range(pieces):
            piece = whole.copy()
            piece[Raw].load = whole[Raw].load[index * size:(index + 1) * size]
            piece[TCP].seq = (whole[TCP].seq + index * size) % 2**32
            piece[TCP].flags = "PA" if index == pieces - 1 else "A"
            if IP in piece:
                piece[IP].id += index
            segments.append(readdressed(piece))
    answers, _ = testpmd.forward("csum", frames, answers_each=pieces,
                                 setup=stopped(*checksums_by("hw"), f"tso set {size} 0"),
                                 undo=stopped(*checksums_by("sw"), "tso set 0 0"))
    assert sorted(answers) == sorted(segments)


def test_one_tag_is_stripped_and_another_inserted(testpmd):
    def tagged(vlan):
        return [packet(number, 50, Ether(dst=PORT_MAC, src=SENDER_MAC) / Dot1Q(vlan=vlan))
                for number in range(8)]

    answers, output = testpmd.forward(
        "mac", tagged(5),
        setup=[*stopped("tx_vlan set 0 77"), "vlan set strip on 0", "set verbose 1"],
        undo=[*stopped("tx_vlan reset 0"), "vlan set strip off 0", "set verbose 0"])
    assert sorted(answers) == sorted(map(readdressed, tagged(77)))
    assert output.count("VLAN tci=0x5 ") == 8


def toeplitz(key, frame):
    ip = frame[IP] if IP in frame else frame[IPv6]
    addresses = bytes(ip)[12:20] if IP in frame else bytes(ip)[8:40]
    bits = "".join(f"{byte:08b}" for byte in addresses + bytes(ip.payload)[:4])
    result = 0
    for position, bit in enumerate(bits):
        if bit == "1":
            result ^= int.from_bytes(key, "big") >> (8 * len(key) - 32 - position) & 0xffffffff
    return result


def test_rss_spreads_flows_by_the_key_and_the_table(testpmd):
    key = bytes(range(7, 247, 6))
    frames = mixture(64)  # whose lengths all differ
    hashes = {len(frame): toeplitz(key, frame) for frame in frames}
    moved = {value % 512 for value in list(hashes.values())[:8]}
    entries = ",".join(f"({entry},{(entry + 1) % QUEUES})" for entry in moved)
    _, output = testpmd.forward(
        "io", frames, undo=["set verbose 0"],
        setup=[f"port config 0 rss-hash-key ipv4 {key.hex()}", "port config all rss all",
               f"port config 0 rss reta {entries}", "set verbose 1"])
    seen = re.findall(r"length=(\d+) .*RSS hash=0x(\w+) .*Receive queue=0x(\w+)", output)
    assert sorted((int(length), int(value, 16), int(queue, 16)) for length, value, queue in seen) \
        == sorted((length, value, (value + (value % 512 in moved)) % QUEUES)
                  for length, value in hashes.items())
