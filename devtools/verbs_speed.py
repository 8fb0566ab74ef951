#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""
Measures perftest under sluice-run, and prints a Markdown table of medians. "host" puts the native
API beside it, and needs a build. "guest" puts Soft-RoCE beside it, with the same binary in one
emulated guest, and needs root.
"""

import argparse
import json
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from lab.machine import Machine
from lab.process import run
from lab.programs import host_program
from lab.root import LAB
from lab.vm import Guest

PORT = 18611


@dataclass(frozen=True)
class Case:
    title: str
    test: str
    size: int
    output: str  # as perftest calls it
    key: str  # as sluice-bench does
    scale: float = 1


CASES = [
    Case("8-byte WRITEs, M/s", "write_bw", 8, "message_rate", "msg_per_s", 1e-6),
    Case("64 KiB WRITEs, Gb/s", "write_bw", 65536, "bandwidth", "gbit_per_s"),
    Case("64 KiB READs, Gb/s", "read_bw", 65536, "bandwidth", "gbit_per_s"),
    Case("8-byte SEND latency, us", "send_lat", 8, "latency", "p50_us"),
    Case("8-byte WRITE latency, us", "write_lat", 8, "latency", "p50_us"),
]
Measure = Callable[[Case], float]


def perftest(shell: Callable[[str], str], prefix: str, seconds: int) -> Measure:
    def measure(case: Case) -> float:
        is_latency = case.output == "latency"
        command = (f"timeout 120 {prefix} ib_{case.test} -F -x 1 -m 4096 -u 18 -s {case.size} "
                   f"-p {PORT} " + ("-n 1000" if is_latency else
                                    f"-D {seconds} --report_gbits --output {case.output}"))
        words = shell(f"""
            set -e
            {command} >/dev/null 2>&1 &
            until ss -Htln sport {PORT} | grep -q .; do kill -0 $!; sleep 0.1; done
            {command} 127.0.0.1 | grep -E '^ *[0-9.]+( |$)'
            wait $!""").splitlines()[-1].split()  # after perftest's warnings
        return float(words[4 if is_latency else 0])  # the typical latency is its median
    return measure


def native(seconds: int) -> Measure:
    def measure(case: Case) -> float:
        output = run([host_program("sluice-bench"), case.test, "--pair", "--json", "--size",
                      str(case.size), "--time", str(seconds)])
        [line] = [line for line in output.splitlines() if line.startswith("{")]
        return float(json.loads(line)[case.key]) * case.scale
    return measure


def print_table(ours: Measure, other: Measure, name: str, runs: int) -> None:
    print(f"| | `sluice-run` | {name} | Ratio |\n|---|---|---|---|")
    for case in CASES:
        pairs = [(ours(case), other(case)) for _ in range(runs)]
        left, right = (statistics.median(column) for column in zip(*pairs))
        print(f"| {case.title} | {left:.3g} | {right:.3g} | {left / right:.3g} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("where", choices=["host", "guest"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=4, help="for each run; at least 4")
    options = parser.parse_args()
    if options.where == "host":
        ours = perftest(lambda script: run(["bash", "-c", script]),
                        str(host_program("sluice-run")), options.seconds)
        print_table(ours, native(options.seconds), "`sluice-bench`", options.runs)
        return
    run([LAB / "build", "app/sluice-run"], timeout=1800)
    with tempfile.TemporaryDirectory() as folder, Guest(Machine(cpus=2), Path(folder)) as guest:
        # Both ends are on one device, whose packets loop back without reaching an interface.
        guest.run("""
            modprobe -a veth crc32_generic rdma_rxe
            ip link add near mtu 9000 type veth peer name far mtu 9000
            ip address add 192.0.2.1/24 dev near
            for link in lo near far; do ip link set $link up; done
            rdma link add rxe0 type rxe netdev near""")
        print_table(perftest(guest.run, "sluice-run", options.seconds),
                    perftest(guest.run, "", options.seconds), "Soft-RoCE", options.runs)


if __name__ == "__main__":
    main()
