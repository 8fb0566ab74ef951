# SPDX-License-Identifier: BSD-3-Clause
"""Two forwarders in a row, between capture files, of which one streams to the other."""

import os
import random
import signal
import struct
import tempfile

from programs import BUILD, finish, run, started, wait_until

TAP = BUILD / "examples/tap"
PACKETS = 20000
MACS = {"stream": "02:00:00:00:00:01", "collect": "02:00:00:00:00:02"}
HOSTS = {"stream": 1, "collect": 2}
PCAP_HEADER = struct.pack("=IHHiIII", 0xa1b2c3d4, 2, 4, 0, 0, 65535, 1)


def traffic(toward):
    """Much of it is nearly the device's own: RoCE and ARP, but for the host beside it."""
    draw = random.Random(toward)
    mac = bytes.fromhex(MACS[toward].replace(":", ""))
    source = bytes.fromhex("020000000099")

    def udp(to_mac, host, port):
        body = draw.randbytes(draw.randrange(18, 1473))
        return (to_mac + source + struct.pack("!HBBHIBBH", 0x800, 0x45, 0, 28 + len(body), 0, 64,
                                              17, 0)
                + bytes([192, 0, 2, 9, 192, 0, 2, host])
                + struct.pack("!4H", 50000, port, 8 + len(body), 0) + body)

    kinds = [lambda: udp(mac, 77, 4791),
             lambda: udp(source, HOSTS[toward], 4791),
             lambda: udp(mac, HOSTS[toward], 4790),
             lambda: b"\xff" * 6 + source + bytes.fromhex("08060001080006040001") + source
             + bytes([192, 0, 2, 9, 0, 0, 0, 0, 0, 0, 192, 0, 2, 77]) + draw.randbytes(18),
             lambda: draw.randbytes(draw.randrange(60, 1515))]
    return [draw.choice(kinds)() for _ in range(PACKETS)]


def as_pcap(packets):
    return PCAP_HEADER + b"".join(struct.pack("=4I", 0, 0, len(p), len(p)) + p for p in packets)


def read_pcap(path):
    data, at, packets = path.read_bytes(), len(PCAP_HEADER), []
    while at < len(data):
        captured, length = struct.unpack_from("=2I", data, at + 8)
        assert captured == length
        packets.append(data[at + 16:at + 16 + length])
        at += 16 + length
    return packets


def tail(path):
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        return file.read()


def is_announcement(packet):
    """Each device's own, which is a broadcast like any other to the forwarder beside it."""
    return (packet[6:12].hex(":") in MACS.values() and packet[12:14] == b"\x08\x06"
            and packet[28:32] == packet[38:42])


def tap(folder, socket, role, argument):
    return started(
        TAP, "--no-huge", "--no-shconf", "--no-pci", "--no-telemetry", "-m256",
        f"--lcores=0@({','.join(map(str, os.sched_getaffinity(0)))})",
        f"--vdev=net_pcap0,rx_pcap={folder}/{role}.in,tx_pcap={folder}/{role}.out",
        f"--vdev=net_memif0,role={'server' if role == 'collect' else 'client'},"
        f"socket={socket},socket-abstract=no,mac={MACS[role]}",
        "--", f"192.0.2.{HOSTS[role]}/24", role, argument)


def test_it_forwards_both_ways_and_streams_with_nothing_lost_or_misdelivered(tmp_path):
    outward, back = traffic("collect"), traffic("stream")
    (tmp_path / "stream.in").write_bytes(as_pcap(outward))
    (tmp_path / "collect.in").write_bytes(as_pcap(back))
    expected = {tmp_path / "collect.out": outward, tmp_path / "stream.out": back,
                tmp_path / "capture": outward}
    ends = {path: packets[-1] for path, packets in expected.items()}
    summaries = {}
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as short, \
            tap(tmp_path, f"{short}/link", "collect", tmp_path / "capture") as collector:
        assert "collecting\n" in iter(collector.stdout.readline, ""), finish(collector).stderr
        with tap(tmp_path, f"{short}/link", "stream", "192.0.2.2") as streamer:
            wait_until(lambda: streamer.poll() is not None or all(
                path.exists() and last in tail(path) for path, last in ends.items()))
            for process in (collector, streamer):
                process.send_signal(signal.SIGTERM)
            for role, process in (("stream", streamer), ("collect", collector)):
                done = finish(process)
                assert done.returncode == 0, done.stderr
                summaries[role] = done.stdout
    for path, packets in expected.items():
        assert [p for p in read_pcap(path) if not is_announcement(p)] == packets, path.name
    for role, summary in summaries.items():
        out = len(read_pcap(tmp_path / f"{role}.out"))
        assert out <= PACKETS + 1
        assert f"{out} to port 0 and {PACKETS} to port 1, and captured {PACKETS}" in summary


def test_it_needs_two_ports():
    done = run(TAP, "192.0.2.1/24", "stream", "192.0.2.2")
    assert done.returncode == 2 and "TWO-PORTS" in done.stderr
