# SPDX-License-Identifier: BSD-3-Clause
"""tally.py FORMAT RESULTS STATUS: prints how many cases of a phase passed, failed and were skipped.

STATUS is the phase's exit status. If it is not 0, at least one case has failed.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Callable, Iterator
from xml.etree import ElementTree

CMOCKA_VERDICTS = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
MESON_VERDICTS = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def cmocka_cases(output: str) -> Iterator[str]:
    """Each case, in cmocka's own format or in TAP. One that starts and never ends has crashed."""
    running = False
    for line in output.splitlines():
        marker = re.search(r"\[ +(RUN|OK|FAILED|SKIPPED) +\]", line)
        if marker and marker[1] == "RUN":
            if running:
                yield "failed"
            running = True
        elif marker and running:
            yield CMOCKA_VERDICTS[marker[1]]
            running = False
        elif re.match(r"(not )?ok \d", line):
            yield "skipped" if "# SKIP" in line else "passed" if line[0] == "o" else "failed"
    if running:
        yield "failed"


def meson_cases(log: Path) -> Iterator[str]:
    for line in log.read_text(errors="replace").splitlines():
        program = json.loads(line)
        verdict = MESON_VERDICTS.get(program["result"], "failed")
        cases = list(cmocka_cases(program.get("stdout") or ""))
        yield from cases
        if not cases or (verdict == "failed" and "failed" not in cases):
            yield verdict


def junit_cases(report: Path) -> Iterator[str]:
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        yield "failed" if tags & {"failure", "error"} else \
            "skipped" if "skipped" in tags else "passed"


READERS: dict[str, Callable[[Path], Iterator[str]]] = {"meson": meson_cases, "junit": junit_cases}


def tally(form: str, results: Path, status: int) -> Counter[str]:
    """A "check" is one case by itself. A "step", such as a build, counts only if it fails."""
    counts: Counter[str] = Counter()
    if form in READERS:
        counts.update(READERS[form](results) if results.exists() else ["failed"])
    elif form == "check" and status == 0:
        counts["passed"] = 1
    if status != 0 and counts["failed"] == 0:
        counts["failed"] = 1
    return counts


if __name__ == "__main__":
    total = tally(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    print(total["passed"], total["failed"], total["skipped"])
