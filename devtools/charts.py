# SPDX-License-Identifier: BSD-3-Clause
"""The charts of bench.sh. Each point is one short run."""

from dataclasses import dataclass
from typing import Callable

from measures import Measure, sluice, ucx
from rows import LARGE_WRITES, SHARED_MEMORY, TCP, bandwidth, many_qps, rate
from svg import Lines, line_chart


@dataclass(frozen=True)
class Chart:
    key: str  # also its file's name
    title: str
    x_title: str
    steps: dict[str, float]
    lines: dict[str, Callable[[float], Measure]]
    logarithmic: bool = False

    def measure(self, seconds: float) -> Lines:
        """A step at a time, so that a change in the machine's speed hits all lines alike."""
        columns = [[line(step)(seconds) for line in self.lines.values()]
                   for step in self.steps.values()]
        return {name: list(figures) for name, figures in zip(self.lines, zip(*columns))}

    def draw(self, lines: Lines) -> str:
        return line_chart(self.title, self.x_title, list(self.steps), lines, self.logarithmic)


SIZES: dict[str, float] = {"8": 8, "64": 64, "512": 512, "4 KiB": 4 << 10, "32 KiB": 32 << 10,
                           "256 KiB": 256 << 10}

CHARTS = [
    Chart("rate_by_size", "Millions of messages a second", "Message size", SIZES, {
        "Sluice SEND": lambda size: rate(f"send_bw --size {size}"),
        TCP: lambda size: ucx("tcp", "tag_bw", int(size), "msg_per_s", 1e-6),
        SHARED_MEMORY: lambda size: ucx("sm", "tag_bw", int(size), "msg_per_s", 1e-6),
        "Sluice WRITE": lambda size: rate(f"write_bw --size {size}"),
    }, logarithmic=True),
    Chart("latency_by_size", "SEND latency in microseconds, half the round trip", "Message size",
          SIZES, {
              "Sluice, p50": lambda size: sluice(f"send_lat --size {size}", "p50_us"),
              TCP: lambda size: ucx("tcp", "tag_lat", int(size), "p50_us"),
              SHARED_MEMORY: lambda size: ucx("sm", "tag_lat", int(size), "p50_us"),
              "Sluice, p99": lambda size: sluice(f"send_lat --size {size}", "p99_us"),
          }, logarithmic=True),
    Chart("goodput_by_loss", "Goodput in Gb/s", "Frames lost, each way",
          {f"{percent:g}%": percent for percent in (0, 0.01, 0.1, 0.3, 1, 3)},
          {"64 KiB WRITE": lambda percent: bandwidth(f"{LARGE_WRITES} --loss {percent}%")}),
    Chart("rate_by_qps", "Millions of 8-byte WRITEs a second", "Active QPs",
          {f"{count:,}": count for count in (1, 10, 100, 1000, 10000)},
          {"Bursts of 64": lambda count: many_qps(int(count)),
           "Bursts of 4": lambda count: many_qps(int(count), 4)}),
]
