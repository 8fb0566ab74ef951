# SPDX-License-Identifier: BSD-3-Clause
"""Measures Sluice and its references side by side, a core for each end, and prints tables."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from charts import CHARTS, Chart
from measures import MeasureError, cpus, cpus_awake, recent
from rows import ROWS, Row
from tables import OURS, Outcome, split_at_markers, tables_of, write_between_markers

CHECKOUT = Path(__file__).resolve().parents[1]
CHART_SHARE_OF_TIME = 0.5


def measure(rows: list[Row], runs: int, seconds: float) -> list[Outcome]:
    """Each run visits everything once, so that a slow minute of the machine hits all alike."""
    outcomes = [Outcome(row, {}) for row in rows]
    for run in range(1, runs + 1):
        recent.forget()
        for outcome in outcomes:
            row = outcome.row
            if row.once and run > 1:
                continue
            recent.next_row()
            for name, take in {OURS: row.ours, **row.variants}.items():
                figure = take(seconds)
                outcome.samples.setdefault(name, []).append(figure)
                label = name if name == OURS else f"{row.reference}, {name}"
                print(f"run {run}/{runs}  {row.key:14} {figure:9.2f} {row.unit:5} {label}",
                      file=sys.stderr)
    return outcomes


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    dpdk = subprocess.run(["pkg-config", "--modversion", "libdpdk"], capture_output=True, text=True)
    return f"{model[1] if model else platform.machine()}, DPDK {dpdk.stdout.strip()}"


def report(outcomes: list[Outcome], arguments: argparse.Namespace) -> None:
    tables = [table for table in tables_of(outcomes) if table.lines]
    method = f"Medians of {arguments.runs} runs of {arguments.time:g} s, with their range. " \
        f"{machine()}."
    print(*(table.markdown() for table in tables if table.name != "headlines"), method, sep="\n\n")
    if arguments.write is None:
        return
    for table in tables:
        file = arguments.write / table.file
        write_between_markers(file, table.name,
                              table.markdown(split_at_markers(file, table.name)[1]))
    write_between_markers(arguments.write / tables[0].file, "method", method)


def plot(chart: Chart, arguments: argparse.Namespace) -> None:
    recent.forget()
    lines = chart.measure(arguments.time * CHART_SHARE_OF_TIME)
    print(f"\n| {chart.title} | {' | '.join(chart.steps)} |\n{'|---' * (len(chart.steps) + 1)}|")
    for name, figures in lines.items():
        print(f"| {name} | {' | '.join(f'{figure:.3g}' for figure in figures)} |", flush=True)
    if arguments.write is not None:
        (arguments.write / "doc/reference" / f"{chart.key}.svg").write_text(chart.draw(lines))


def parse_arguments() -> argparse.Namespace:
    keys = [row.key for row in ROWS] + [chart.key for chart in CHARTS]
    parser = argparse.ArgumentParser(prog="devtools/bench.sh", description=__doc__)
    add = parser.add_argument
    add("--rows", type=lambda text: text.replace(",", " ").split(), metavar="NAME,...",
        help=f"some of these rows and charts: {', '.join(keys)}")
    add("--lab", action="store_true", help="add the rows that boot a guest, which need root")
    add("--runs", type=int, default=5, help="figures in each median (default 5)")
    add("--time", type=float, default=0.4, help="seconds for each (default 0.4)")
    add("--check", action="store_true", help="fail if a target is missed")
    add("--write", nargs="?", const=CHECKOUT, type=Path, metavar="CHECKOUT",
        help="add the charts, and write all that is measured into doc/ and the README")
    arguments = parser.parse_args()
    if arguments.rows is None:
        arguments.rows = [row.key for row in ROWS if not row.needs_lab]
        arguments.rows += [chart.key for chart in CHARTS if arguments.write is not None]
    arguments.rows += [row.key for row in ROWS if row.needs_lab and arguments.lab]
    if not arguments.rows or not set(arguments.rows) <= set(keys):
        parser.error(f"--rows takes some of {', '.join(keys)}")
    if os.geteuid() != 0 and any(row.needs_lab and row.key in arguments.rows for row in ROWS):
        parser.error("the lab's guests need root")
    if arguments.runs < 1 or not 0 < arguments.time <= 3600:
        parser.error("--runs and --time must be above 0, and --time an hour at most")
    if len(cpus()) < 2:
        parser.error("each end needs a core, and this process may use only one")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    started = time.monotonic()
    for table in tables_of([]) if arguments.write is not None else []:
        split_at_markers(arguments.write / table.file, table.name)  # fail before the long part
    if os.getloadavg()[0] > len(os.sched_getaffinity(0)) - 1.5:
        print("The machine is busy, or just was: the figures may be low.", file=sys.stderr)
    with cpus_awake():
        outcomes = measure([row for row in ROWS if row.key in arguments.rows], arguments.runs,
                           arguments.time)
        if outcomes:
            report(outcomes, arguments)
        for chart in CHARTS:
            if chart.key in arguments.rows:
                plot(chart, arguments)
    print(f"That took {time.monotonic() - started:.0f} s.", file=sys.stderr)
    return int(arguments.check and not all(outcome.is_met() for outcome in outcomes))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (MeasureError, subprocess.TimeoutExpired, OSError) as error:
        sys.exit(f"bench.sh: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
