# SPDX-License-Identifier: BSD-3-Clause
"""Measures Sluice and its references side by side, a core for each end, and prints a table."""

import argparse
import os
import platform
import re
import signal
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from measures import MeasureError, cpus, same_run, sluice, testpmd, ucx_tcp_latency

Measure = Callable[[float], float]  # from the seconds to spend, to a figure


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    unit: str
    ours: Measure
    reference: str
    variants: dict[str, Measure]  # of the reference; the one with the best median counts
    target: float  # for the ratio of ours to the reference
    lower_is_better: bool = False


PERSISTENT_FLUSHES = "flush_bw --flush persistence --size 4k --burst 64 --depth 128"


def chain_row(application: str, quantile: str, target: float) -> Row:
    field = f"{quantile}_us"
    offloaded = sluice("chain_lat", field, relay="offloaded", application=application)
    driven = same_run("chain_lat", field, relay="application", application=application)
    return Row(f"chain_{application}", f"Offloaded relay, application {application}, {quantile}",
               "us", offloaded, "the same relay", {"driven by the application": driven}, target,
               lower_is_better=True)


ROWS = [
    Row("rate", "8-byte WRITE rate", "M/s",
        sluice("write_bw --size 8", "msg_per_s", 1e-6),
        "testpmd, 82-byte frames",
        {f"rsize={ring}": testpmd(82, ring, 1e-6) for ring in (8, 10, 12)}, 0.5),
    Row("bandwidth", "64 KiB WRITE, MTU 4096", "Gb/s",
        sluice("write_bw --size 64k --mtu 4096", "gbit_per_s"),
        "testpmd, 4154-byte frames",
        {f"rsize={ring}": testpmd(4154, ring, 4154 * 8e-9) for ring in (6, 7, 8, 10)}, 0.4),
    Row("latency", "8-byte SEND latency, p50", "us",
        sluice("send_lat --size 8", "p50_us"),
        "ucx_perftest tag_lat", {"TCP on loopback": ucx_tcp_latency}, 1 / 6, lower_is_better=True),
    Row("flush_rate", "8-byte WRITEs, a visibility FLUSH after each 64", "M/s",
        sluice("flush_bw --size 8 --burst 64", "msg_per_s", 1e-6),
        "write_bw", {"no FLUSH": sluice("write_bw --size 8", "msg_per_s", 1e-6)}, 0.8),
    Row("flush", "64 KiB WRITEs, a visibility FLUSH after each 64", "Gb/s",
        sluice("flush_bw --size 64k --burst 64", "gbit_per_s"),
        "write_bw", {"no FLUSH": sluice("write_bw --size 64k", "gbit_per_s")}, 0.8),
    Row("persist", "4 KiB WRITEs, a persistent FLUSH after each 64", "Gb/s",
        sluice(PERSISTENT_FLUSHES, "gbit_per_s"), "memcpy and msync",
        {"same file and batches": same_run(PERSISTENT_FLUSHES, "local_gbit_per_s")}, 0.8),
    chain_row("idle", "p50", 1),
    chain_row("computing", "p99", 0.1),
]

OURS = "Sluice"
Samples = dict[str, list[float]]


def measure(rows: list[Row], runs: int, seconds: float) -> dict[str, Samples]:
    """Each run visits everything once, so that a slow minute of the machine hits all alike."""
    samples: dict[str, Samples] = {row.key: {} for row in rows}
    for run in range(1, runs + 1):
        for row in rows:
            for name, take in {OURS: row.ours, **row.variants}.items():
                figure = take(seconds)
                samples[row.key].setdefault(name, []).append(figure)
                label = name if name == OURS else f"{row.reference}, {name}"
                print(f"run {run}/{runs}  {row.key:10} {figure:8.2f} {row.unit:5} {label}",
                      file=sys.stderr)
    return samples


def spread(figures: list[float], unit: str) -> str:
    return f"{statistics.median(figures):.2f} {unit} ({min(figures):.2f} to {max(figures):.2f})"


def judge(row: Row, samples: Samples) -> tuple[str, bool]:
    """The row's line of the table, and whether it meets its target."""
    medians = {name: statistics.median(figures) for name, figures in samples.items()}
    best = sorted(row.variants, key=medians.__getitem__)[0 if row.lower_is_better else -1]
    # Within each run, since a virtual machine's speed can change several times over between runs.
    ratio = statistics.median(ours / theirs for ours, theirs in zip(samples[OURS], samples[best]))
    met = ratio <= row.target if row.lower_is_better else ratio >= row.target
    cells = [row.title, spread(samples[OURS], row.unit), f"{row.reference}, {best}",
             spread(samples[best], row.unit), f"{ratio:.3f}",
             f"{'at most' if row.lower_is_better else 'at least'} {row.target:.3g}",
             "yes" if met else "NO"]
    return f"| {' | '.join(cells)} |", met


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    dpdk = subprocess.run(["pkg-config", "--modversion", "libdpdk"], capture_output=True, text=True)
    return f"{model[1] if model else platform.machine()}, DPDK {dpdk.stdout.strip()}"


def parse_arguments() -> argparse.Namespace:
    keys = [row.key for row in ROWS]
    parser = argparse.ArgumentParser(prog="devtools/bench.sh", description=__doc__)
    parser.add_argument("--rows", type=lambda text: text.split(","), default=keys,
                        help=f"some of {','.join(keys)} (default: all)")
    parser.add_argument("--runs", type=int, default=5, help="figures in each median (default 5)")
    parser.add_argument("--time", type=float, default=1, help="seconds for each (default 1)")
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    arguments = parser.parse_args()
    if not set(arguments.rows) <= set(keys):
        parser.error(f"--rows takes some of {','.join(keys)}")
    if arguments.runs < 1 or not 0 < arguments.time <= 3600:
        parser.error("--runs and --time must be above 0, and --time an hour at most")
    if len(cpus()) < 2:
        parser.error("each end needs a core, and this process may use only one")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    rows = [row for row in ROWS if row.key in arguments.rows]
    if os.getloadavg()[0] > len(os.sched_getaffinity(0)) - 1.5:
        print("The machine is busy, or just was: the figures may be low.", file=sys.stderr)
    samples = measure(rows, arguments.runs, arguments.time)
    verdicts = [judge(row, samples[row.key]) for row in rows]
    print("| RC over memif | Sluice | Reference | Its figure | Ratio | Target | Met |")
    print("|---|---|---|---|---|---|---|")
    print("\n".join(line for line, _ in verdicts))
    print(f"\nMedians of {arguments.runs} runs, with their range. {machine()}.")
    return int(arguments.check and not all(met for _, met in verdicts))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (MeasureError, subprocess.TimeoutExpired, OSError) as error:
        sys.exit(f"bench.sh: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
