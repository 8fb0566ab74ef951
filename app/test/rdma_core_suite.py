#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""
Runs rdma-core's own tests, from Debian's package, each in a process of its own: in one process,
pyverbs' destructors crash the run part way. Other options, such as --dev and --gid, go to the
suite. The status is 1 if a test fails that is not listed, or passes though it is.
"""

import argparse
import fnmatch
import gc
import gzip
import importlib
import json
import os
import re
import select
import signal
import sys
import tempfile
import time
import unittest
from collections import Counter
from pathlib import Path

PACKAGED = Path("/usr/share/doc/rdma-core/tests")
VENDOR_MODULES = ("test_mlx5*", "test_efa*", "test_cuda*")
# The suite has deadlines of its own, of a few seconds, which a busy machine can miss.
OWN_DEADLINE = re.compile("time ?out|timed out|BrokenBarrier", re.IGNORECASE)
ATTEMPTS = 3


def unpack(packaged, folder):
    """Debian compresses the larger files. The package's __init__ would import every module."""
    folder.mkdir()
    for path in packaged.glob("*.py*"):
        data = path.read_bytes()
        (folder / path.name.removesuffix(".gz")).write_bytes(
            gzip.decompress(data) if path.suffix == ".gz" else data)
    (folder / "__init__.py").write_text("")


def matches(name, patterns):
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def load(folder, selected, suite_options):
    """The selected tests, by MODULE.CLASS.TEST. "generic" stands for all that are no vendor's."""
    sys.path[:0] = [str(folder.parent), str(folder)]
    sys.argv[1:] = suite_options
    importlib.import_module("args_parser").parser.parse_args()
    tests = {}
    for module in sorted(path.stem for path in folder.glob("test_*.py")):
        generic = "generic" in selected and not matches(module, VENDOR_MODULES)
        if generic or matches(module, [pattern.split(".")[0] for pattern in selected]):
            for group in unittest.defaultTestLoader.loadTestsFromModule(
                    importlib.import_module(f"tests.{module}")):
                for test in group:
                    name = test.id().removeprefix("tests.")
                    if generic or matches(name, selected) or matches(module, selected):
                        tests[name] = test
    return tests


def verdict_of(test):
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    if not result.wasSuccessful():
        return "failed", "".join(text for _, text in result.errors + result.failures)
    return ("skipped", result.skipped[0][1]) if result.skipped else ("passed", "")


def run_alone(test, deadline):
    """The test's outcome, its reason or traceback, and what it printed."""
    began = time.monotonic()
    with tempfile.TemporaryFile("w+") as verdict, tempfile.TemporaryFile() as output:
        child = os.fork()
        if child == 0:
            try:
                os.setpgid(0, 0)
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                json.dump(verdict_of(test), verdict)
                verdict.flush()
                sys.stdout.flush()
            finally:
                os._exit(0)
        os.setpgid(child, child)
        with open(os.pidfd_open(child), "rb") as end:
            ended = select.select([end], [], [], deadline)[0]
        os.killpg(child, signal.SIGKILL)  # some tests start processes of their own
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        verdict.seek(0)
        output.seek(0)
        trouble = f"ended with status {status}" if ended else f"did not end in {deadline:g} s"
        outcome, detail = json.load(verdict) if status == 0 and ended and os.fstat(
            verdict.fileno()).st_size else ("failed", trouble)
        return {"outcome": outcome, "detail": detail, "seconds": round(time.monotonic() - began, 2),
                "output": output.read().decode(errors="replace")[-4000:]}


def run_patiently(test, deadline):
    for attempt in range(1, ATTEMPTS + 1):
        result = run_alone(test, deadline) | {"attempts": attempt}
        if result["outcome"] != "failed" or not OWN_DEADLINE.search(result["detail"]):
            break
    return result


def read_expected(path):
    """
    Lines of "PATTERN: REASON", as {PATTERN: REASON}. A test whose reason begins with
    "sometimes" may also pass.
    """
    expected = {}
    for line in path.read_text().splitlines():
        if line.strip() and not line.startswith("#"):
            pattern, _, reason = line.partition(":")
            if not reason.strip():
                raise ValueError(f"{path}: no reason is given for {pattern}")
            expected[pattern] = reason.strip()
    return expected


def surprises(results, expected):
    """What in {name: result} goes against the list of expected failures."""
    found = []
    for name, result in results.items():
        reasons = [reason for pattern, reason in expected.items() if matches(name, [pattern])]
        if result["outcome"] == "failed" and not reasons:
            found.append(f"{name} failed:\n{result['detail']}\n{result['output']}")
        elif result["outcome"] == "passed" and reasons and not reasons[0].startswith("sometimes"):
            found.append(f"{name} passed, but is listed as failing")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--tests", type=Path, default=PACKAGED, help="the package's folder")
    parser.add_argument("--select", action="append", metavar="PATTERN",
                        help="generic (the default), MODULE or MODULE.CLASS.TEST; may be repeated")
    parser.add_argument("--deadline", type=float, default=120, help="seconds for each test")
    parser.add_argument("--expected", type=Path, help="a file of lines, PATTERN: REASON")
    parser.add_argument("--json", type=Path, help="where to write each test's result")
    options, suite_options = parser.parse_known_args()
    if not (options.tests / "args_parser.py").exists():
        parser.error(f"{options.tests} lacks the suite: install python3-pyverbs and rdma-core")
    expected = read_expected(options.expected) if options.expected else {}

    gc.disable()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "tests"
        unpack(options.tests, folder)
        for name, test in load(folder, options.select or ["generic"], suite_options).items():
            result = results[name] = run_patiently(test, options.deadline)
            last_line = result["detail"].strip().rpartition("\n")[2]
            print(f"{result['outcome']:7} {name} {result['seconds']} s  {last_line}", flush=True)
    if not results:
        parser.error("no test is selected")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    found = surprises(results, expected)
    counts = Counter(result["outcome"] for result in results.values())
    print(*found, ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "skipped", "failed")),
          sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
