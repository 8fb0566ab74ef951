# SPDX-License-Identifier: BSD-3-Clause
"""What bench.sh measures. Rows that use the same run are neighbours, and so share it."""

from dataclasses import dataclass
from typing import Optional

from instructions import instructions
from measures import Measure, bench, congested, in_guest, pick, sluice, testpmd, testpmd_rate, ucx


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    unit: str
    ours: Measure
    reference: str
    variants: dict[str, Measure]  # of the reference; the one with the best median counts
    # For the ratio of ours to the reference, or without variants for ours itself.
    # With no target the variants are peers, and all are shown.
    target: Optional[float]
    lower_is_better: bool = False
    once: bool = False  # it gives the same every time, or takes long
    needs_lab: bool = False


TCP, SHARED_MEMORY = "UCX over TCP", "UCX over shared memory"
SMALL_WRITES = "write_bw --size 8"
LARGE_WRITES = "write_bw --size 64k --mtu 4096 --depth 32"
PERSISTENT_FLUSHES = "flush_bw --flush persistence --size 4k --burst 64 --depth 128"


def rate(arguments: str) -> Measure:
    return sluice(arguments, "msg_per_s", 1e-6)


def bandwidth(arguments: str) -> Measure:
    return sluice(arguments, "gbit_per_s")


def many_qps(count: int, burst: int = 64) -> Measure:
    """Each has a burst in flight. That of 64 is what one QP alone posts at a time."""
    depth = burst * max(8 // count, 1)
    return rate(f"{SMALL_WRITES} --qps {count} --burst {burst} --depth {depth}")


def idle_qp_bytes(seconds: float) -> float:
    qp = pick(bench("create --count 100000", seconds), {"object": "qp"})
    return max(qp["bytes"], qp["resident_bytes"]) - qp["ring_bytes"]


def small_frames_row(key: str, title: str, arguments: str, frame_bytes: int, target: float) -> Row:
    return Row(key, title, "M/s", rate(arguments), f"testpmd, {frame_bytes}-byte frames",
               {f"rsize={ring}": testpmd(frame_bytes, ring, 1e-6) for ring in (8, 10, 12)}, target)


def ethdev_row(key: str, frame_bytes: int, forwarding: bool) -> Row:
    def through(sluice: bool) -> Measure:
        return lambda seconds: testpmd_rate(frame_bytes, 10, seconds, sluice, forwarding) / 1e6

    work = "io mode at both ends" if forwarding else "txonly to rxonly"
    return Row(key, f"testpmd on net_sluice, {frame_bytes}-byte frames, {work}", "M/s",
               through(True), "the same", {"on the bare port": through(False)}, 0.6)


def large_frames_row(key: str, title: str, arguments: str) -> Row:
    return Row(key, title, "Gb/s", bandwidth(arguments), "testpmd, 4154-byte frames",
               {f"rsize={ring}": testpmd(4154, ring, 4154 * 8e-9) for ring in (6, 7, 8, 10)}, 0.6)


def loss_row(percent: float, target: float) -> Row:
    return Row(f"loss_{percent:g}", f"64 KiB WRITE goodput at {percent:g}% loss", "Gb/s",
               bandwidth(f"{LARGE_WRITES} --loss {percent}%"), "the same",
               {"with no loss": bandwidth(LARGE_WRITES)}, target)


def congestion_rows(key: str, marking: bool) -> list[Row]:
    case = f"8 senders into 10 Gb/s, {'with' if marking else 'without'} marking"
    return [Row(f"{key}_share", f"{case}: goodput", "of the link",
                congested("share_of_link", marking), "", {}, 0.85),
            Row(f"{key}_fair", f"{case}: Jain's index", "", congested("jain", marking),
                "", {}, 0.9),
            Row(f"{key}_small", f"{case}: an 8-byte WRITE, p99", "us",
                congested("small_p99_us", marking), "the same sender's large WRITEs",
                {"mean": congested("large_us", marking)}, 0.1, lower_is_better=True)]


def qps_row(key: str, title: str, ours: Measure, target: float) -> Row:
    return Row(key, f"8-byte WRITE rate, {title}", "M/s", ours, "the same",
               {"one QP": rate(SMALL_WRITES)}, target)


def creation_row(key: str, kind: str, name: str, field: str) -> Row:
    """What is linear costs as much for each of many as for each of a few."""
    timed = field == "create_us"
    return Row(key, f"{'Time' if timed else 'Memory'} for each of 100,000 {name}",
               "us" if timed else "B", sluice("create --count 100000", field, object=kind),
               "the same", {"each of 1,000": sluice("create --count 1000", field, object=kind)},
               1.5 if timed else 1.1, lower_is_better=True)


def fast_keys_row(key: str, burst: int, method: str, memory: str) -> Row:
    work = f"key_lat --size 64k --burst {burst}"
    return Row(key, f"Fast registration and invalidation of 64 KiB, {burst} to a doorbell, in an "
               "emulated machine", "us", in_guest(work, "key_us", method="fast"), "by command",
               {memory: in_guest(work, "key_us", method=method)}, 0.2, lower_is_better=True,
               once=True, needs_lab=True)


def instructions_row(case: str, work: str) -> Row:
    return Row(f"instructions_{case}", f"Posting and completing a WRITE, {work}", "instructions",
               instructions("sluice", case), "rdma-core's mlx5 provider",
               {"`ibv_wr_*` with no locks": instructions("verbs", case)}, 0.7,
               lower_is_better=True, once=True, needs_lab=True)


def chain_row(application: str, quantile: str, target: float) -> Row:
    field = f"{quantile}_us"
    offloaded = sluice("chain_lat", field, relay="offloaded", application=application)
    driven = sluice("chain_lat", field, relay="application", application=application)
    return Row(f"chain_{application}", f"Offloaded relay, application {application}, {quantile}",
               "us", offloaded, "the same relay", {"driven by the application": driven}, target,
               lower_is_better=True)


def peer_row(key: str, title: str, test: str, ucx_test: str, size: int) -> Row:
    field, unit, scale = ("p50_us", "us", 1) if test.endswith("_lat") else \
        ("msg_per_s", "M/s", 1e-6) if size < 1024 else ("gbit_per_s", "Gb/s", 1)
    return Row(key, f"{title} (`{ucx_test}`)", unit, sluice(f"{test} --size {size}", field, scale),
               "ucx_perftest", {TCP: ucx("tcp", ucx_test, size, field, scale),
                                SHARED_MEMORY: ucx("sm", ucx_test, size, field, scale)},
               None, lower_is_better=unit == "us")


ROWS = [
    small_frames_row("rate", "8-byte WRITE rate", SMALL_WRITES, 82, 0.7),
    small_frames_row("send_rate", "8-byte SEND rate", "send_bw --size 8", 82, 0.6),
    Row("inline_receive", "8-byte SEND rate with inline receive", "M/s",
        rate("send_bw --size 8 --inline-receive 32"), "the same",
        {"without it": rate("send_bw --size 8")}, 0.97),
    large_frames_row("read", "64 KiB READ, MTU 4096", "read_bw --size 64k --mtu 4096"),
    large_frames_row("bandwidth", "64 KiB WRITE, MTU 4096", LARGE_WRITES),
    loss_row(0.1, 0.8),
    loss_row(1, 0.5),
    *congestion_rows("unmarked", marking=False),
    *congestion_rows("marked", marking=True),
    Row("flush", "64 KiB WRITEs, a visibility FLUSH after each 64", "Gb/s",
        bandwidth("flush_bw --size 64k --mtu 4096 --burst 64"),
        "write_bw", {"no FLUSH": bandwidth(LARGE_WRITES)}, 0.8),
    Row("latency", "8-byte SEND latency, p50", "us", sluice("send_lat --size 8", "p50_us"),
        "ucx_perftest tag_lat", {"TCP on loopback": ucx("tcp", "tag_lat", 8, "p50_us")}, 0.1,
        lower_is_better=True),
    peer_row("ucx_latency", "8-byte SEND latency, p50", "send_lat", "tag_lat", 8),
    Row("tail", "8-byte SEND latency, p99", "us", sluice("send_lat --size 8", "p99_us"),
        "the same", {"p50": sluice("send_lat --size 8", "p50_us")}, 3, lower_is_better=True),
    Row("inline_latency", "8-byte SEND latency with inline receive, p50", "us",
        sluice("send_lat --size 8 --inline-receive 32", "p50_us"), "the same",
        {"without it": sluice("send_lat --size 8", "p50_us")}, 1.03, lower_is_better=True),
    qps_row("qps_1000", "1,000 active QPs", many_qps(1000), 0.7),
    qps_row("qps_10000", "10,000 active QPs", many_qps(10000), 0.5),
    qps_row("idle_rate", "one QP among 10,000 idle ones", rate(f"{SMALL_WRITES} --idle-qps 10000"),
            0.95),
    Row("flush_rate", "8-byte WRITEs, a visibility FLUSH after each 64", "M/s",
        rate("flush_bw --size 8 --burst 64"), "write_bw", {"no FLUSH": rate(SMALL_WRITES)}, 0.8),
    peer_row("ucx_write_rate", "8-byte WRITE rate", "write_bw", "ucp_put_bw", 8),
    peer_row("ucx_send_rate", "8-byte SEND rate", "send_bw", "tag_bw", 8),
    peer_row("ucx_write", "64 KiB WRITE", "write_bw", "ucp_put_bw", 65536),
    peer_row("ucx_send", "64 KiB SEND", "send_bw", "tag_bw", 65536),
    Row("idle_bytes", "Memory of an idle RC QP, its rings aside", "B", idle_qp_bytes, "", {}, 2047,
        lower_is_better=True, once=True),
    creation_row("qp_time", "qp", "QPs", "create_us"),
    creation_row("qp_memory", "qp", "QPs", "bytes"),
    creation_row("region_time", "region", "regions", "create_us"),
    creation_row("region_memory", "region", "regions", "bytes"),
    Row("dc_memory", "Memory of a DC initiator that sends to 1,000 targets", "KiB",
        sluice("reach", "sender_bytes", 1 / 1024, transport="dc"), "the same",
        {"1,000 RC QPs": sluice("reach", "sender_bytes", 1 / 1024, transport="rc")}, 0.1,
        lower_is_better=True, once=True),
    Row("spread", "1,000 flows over 8 RSS children: the furthest from even", "%",
        sluice("spread", "from_even", 100), "", {}, 30, lower_is_better=True, once=True),
    instructions_row("1", "one at a time"),
    instructions_row("32", "in bursts of 32 with the last signaled"),
    instructions_row("32_signaled", "in bursts of 32 with each signaled"),
    instructions_row("1_inline", "inline, one at a time"),
    instructions_row("32_inline", "inline, in bursts of 32 with the last signaled"),
    fast_keys_row("fast_keys", 1, "map", "memory that VFIO must map"),
    fast_keys_row("fast_key_bursts", 16, "command", "memory that is mapped already"),
    Row("persist", "4 KiB WRITEs, a persistent FLUSH after each 64", "Gb/s",
        bandwidth(PERSISTENT_FLUSHES), "memcpy and msync",
        {"same file and batches": sluice(PERSISTENT_FLUSHES, "local_gbit_per_s")}, 0.8),
    chain_row("idle", "p50", 1),
    chain_row("computing", "p99", 0.1),
    ethdev_row("ethdev", 64, forwarding=False),
    ethdev_row("ethdev_io", 64, forwarding=True),
    ethdev_row("ethdev_long", 1500, forwarding=True),
]

# The README's figures: a row, what it is called there, and what its ratio is of.
HEADLINES = [
    ("rate", "8-byte WRITEs", "testpmd's frame rate"),
    ("bandwidth", "64 KiB WRITEs", "testpmd's bandwidth"),
    ("latency", "8-byte SEND latency", "UCX's over TCP"),
    ("loss_1", "64 KiB WRITEs at 1% loss", "the lossless figure"),
    ("qps_10000", "8-byte WRITEs on 10,000 QPs", "one QP's rate"),
]
