# SPDX-License-Identifier: BSD-3-Clause
"""suites_with.py BUILD PATTERN: prints meson's suites whose program has a function of that name."""

import json
import subprocess
import sys
from fnmatch import filter as matching
from pathlib import Path


def functions(program: str) -> list[str]:
    listing = subprocess.run(["nm", "--defined-only", program], capture_output=True, text=True)
    symbols = (line.split() for line in listing.stdout.splitlines())
    return [symbol[2] for symbol in symbols if symbol[1:2] in (["t"], ["T"])]


if __name__ == "__main__":
    for suite in json.loads((Path(sys.argv[1]) / "meson-info/intro-tests.json").read_text()):
        if any("filter_by_name" in names and matching(names, sys.argv[2])
               for names in map(functions, filter(None, suite["cmd"]))):
            print(suite["name"])
