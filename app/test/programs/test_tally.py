# SPDX-License-Identifier: BSD-3-Clause
"""The counting behind the last line of devtools/test.sh, which must never hide a failure."""

import json
import sys

import pytest

from programs import ROOT, run

PASS = "[ RUN      ] a\n[       OK ] a\n"
FAIL = "[ RUN      ] b\n[  FAILED  ] b\n"
SKIP = "[ RUN      ] c\n[  SKIPPED ] c\n"


def meson(result, stdout):
    return json.dumps({"result": result, "stdout": stdout})


@pytest.mark.parametrize("form, results, status, counts", [
    ("meson", meson("OK", PASS + PASS + SKIP + "[  SKIPPED ] c\n"), 0, "2 0 1"),
    ("meson", meson("FAIL", PASS + FAIL + "[  FAILED  ] 1 test(s)\n"), 1, "1 1 0"),
    ("meson", meson("FAIL", PASS + "[ RUN      ] crashes\n"), 1, "1 1 0"),
    ("meson", meson("FAIL", PASS), 1, "1 1 0"),
    ("meson", meson("FAIL", "ok 1 - a\nnot ok 2 - b\nok 3 # SKIP c\n"), 1, "1 1 1"),
    ("meson", meson("OK", "") + "\n" + meson("SKIP", "") + "\n" + meson("TIMEOUT", ""), 1, "1 1 1"),
    ("junit", "<s><testcase/><testcase><error/></testcase><testcase><skipped/></testcase></s>", 1,
     "1 1 1"),
    ("junit", "<s><testcase/></s>", 124, "1 1 0"),
    ("junit", None, 0, "0 1 0"),
    ("check", None, 0, "1 0 0"), ("check", None, 1, "0 1 0"), ("step", None, 0, "0 0 0")])
def test_tally(tmp_path, form, results, status, counts):
    if results is not None:
        (tmp_path / "results").write_text(results)
    done = run(sys.executable, ROOT / "devtools/tally.py", form, tmp_path / "results", status)
    assert done.stdout.strip() == counts
