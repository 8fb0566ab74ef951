#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Compares, field by field, the commands that Sluice and Linux send for the same objects."""

import argparse
import functools
import sys
from pathlib import Path

from commands.compare import compare
from commands.layouts import Layouts
from commands.reasons import KNOWN_DIFFERENCES, Reasons
from commands.trace import TraceError, read_trace


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", type=Path, help="a trace of Sluice's PMD")
    parser.add_argument("linux", type=Path, help="a trace of Linux's drivers")
    parser.add_argument("--reasons", type=Path, default=KNOWN_DIFFERENCES,
                        help="the list of known differences (default: the tree's)")
    parser.add_argument("--all", action="store_true", help="print the listed differences too")
    options = parser.parse_args()
    try:
        reasons = Reasons(options.reasons)
        explain = functools.cache(reasons.explain)
        result = compare(Layouts(), read_trace(options.sluice), read_trace(options.linux),
                         lambda difference: explain(difference) is not None)
    except (OSError, TraceError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 2
    unlisted = 0
    for difference in result.differences:
        reason = explain(difference)
        unlisted += reason is None
        if reason is None or options.all:
            print(f"{difference}: {reason or 'NOT LISTED'}")
    print(f"{len(result.commands)} commands compared, {len(result.differences)} differences, "
          f"{unlisted} not listed")
    return 1 if unlisted else 0


if __name__ == "__main__":
    sys.exit(main())
