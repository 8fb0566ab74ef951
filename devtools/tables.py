# SPDX-License-Identifier: BSD-3-Clause
"""Judging the figures of bench.sh, and putting them into Markdown tables."""

import re
import statistics
from dataclasses import dataclass
from pathlib import Path

from measures import MeasureError
from rows import HEADLINES, ROWS, SHARED_MEMORY, TCP, Row

OURS = "Sluice"
Samples = dict[str, list[float]]


def number(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 200 else f"{figure:.2f}"


@dataclass(frozen=True)
class Outcome:
    row: Row
    samples: Samples

    def median(self, name: str = OURS) -> float:
        return statistics.median(self.samples[name])

    def best_of(self, names: list[str]) -> str:
        return sorted(names, key=self.median)[0 if self.row.lower_is_better else -1]

    def reference(self) -> str:
        return self.best_of(list(self.row.variants))

    def ratio(self) -> float:
        """Within each run, since the machine's speed can change several times over between runs."""
        return statistics.median(ours / theirs for ours, theirs
                                 in zip(self.samples[OURS], self.samples[self.reference()]))

    def is_met(self) -> bool:
        if self.row.target is None:
            return True
        figure = self.ratio() if self.row.variants else self.median()
        return figure <= self.row.target if self.row.lower_is_better else figure >= self.row.target

    def spread(self, name: str = OURS) -> str:
        low, high = number(min(self.samples[name])), number(max(self.samples[name]))
        return f"{number(self.median(name))} {self.row.unit}" + \
            (f" ({low} to {high})" if low != high else "")

    def cells(self) -> list[str]:
        row = self.row
        if row.target is None:
            return [row.title, *map(self.spread, self.samples), self.best_of(list(self.samples))]
        target = f"{'at most' if row.lower_is_better else 'at least'} {row.target:,g}"
        beside = [f"{row.reference}, {self.reference()}", self.spread(self.reference()),
                  f"{self.ratio():.3f}", target] if row.variants else \
            ["", "", "", f"{target} {row.unit}"]
        return [row.title, self.spread(), *beside, "yes" if self.is_met() else "NO"]


@dataclass(frozen=True)
class Table:
    name: str  # in its markers
    file: str
    headings: list[str]
    titles: list[str]  # of every line that it may have, in order
    lines: list[list[str]]

    def markdown(self, old_text: str = "") -> str:
        """A line that was not measured stays as it is in the old text."""
        lines = {line.split("|")[1].strip(): line for line in old_text.splitlines() if "|" in line}
        lines |= {cells[0]: f"| {' | '.join(cells)} |" for cells in self.lines}
        return "\n".join([f"| {' | '.join(self.headings)} |", "|---" * len(self.headings) + "|",
                          *(lines[title] for title in self.titles if title in lines)])


def tables_of(outcomes: list[Outcome]) -> list[Table]:
    by_key = {outcome.row.key: outcome for outcome in outcomes}

    def of_rows(name: str, headings: list[str], peers: bool) -> Table:
        rows = [row for row in ROWS if (row.target is None) == peers]
        return Table(name, "doc/reference/performance.md", headings, [row.title for row in rows],
                     [by_key[row.key].cells() for row in rows if row.key in by_key])

    headlines = [[title, f"{number(by_key[key].median())} {by_key[key].row.unit}",
                  f"{by_key[key].ratio():.2f} of {reference}"]
                 for key, title, reference in HEADLINES if key in by_key]
    return [of_rows("targets", ["Measure", OURS, "Reference", "Its figure", "Ratio", "Target",
                                "Met"], peers=False),
            of_rows("peers", ["Measure", OURS, TCP, SHARED_MEMORY, "Best"], peers=True),
            Table("headlines", "README.md", ["", OURS, "In the same run"],
                  [title for _, title, _ in HEADLINES], headlines)]


def split_at_markers(file: Path, name: str) -> tuple[str, str, str]:
    begin, end = f"<!-- bench.sh: {name} -->\n", "<!-- bench.sh: end -->"
    match = re.search(f"{begin}(.*?){end}", text := file.read_text(), re.DOTALL)
    if match is None:
        raise MeasureError(f"{file} needs the lines {begin.strip()} and {end}")
    return text[:match.start(1)], match[1], text[match.end(1):]


def write_between_markers(file: Path, name: str, text: str) -> None:
    before, _, after = split_at_markers(file, name)
    file.write_text(f"{before}\n{text}\n\n{after}")
