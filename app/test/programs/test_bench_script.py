# SPDX-License-Identifier: BSD-3-Clause
"""devtools/bench.sh: that it measures, judges and writes. No figure is held to its target here."""

import os
import shutil
import sys
from xml.etree import ElementTree

import pytest

from programs import BUILD, ROOT, run

sys.path.insert(0, str(ROOT / "devtools"))
import measures  # noqa: E402
from charts import CHARTS  # noqa: E402
from rows import ROWS  # noqa: E402
from tables import Outcome  # noqa: E402

ROW = {row.key: row for row in ROWS}
two_cpus = pytest.mark.skipif(len(measures.cpus()) < 2, reason="each end needs a core")


def compare(*arguments):
    return run(sys.executable, ROOT / "devtools/compare.py", "--runs", 1, "--time", 0.02,
               *arguments, env={**os.environ, "SLUICE_BUILD": str(BUILD)})


@two_cpus
def test_it_writes_what_it_measured_and_keeps_the_rest(tmp_path):
    (tmp_path / "doc/reference").mkdir(parents=True)
    files = ["README.md", "doc/reference/performance.md"]
    for file in files:
        shutil.copy(ROOT / file, tmp_path / file)
    done = compare("--rows", "loss_1,spread,goodput_by_loss", "--write", tmp_path)
    assert done.returncode == 0, done.stderr
    readme, manual = ((tmp_path / file).read_text() for file in files)
    measured = [line for line in done.stdout.splitlines() if line.endswith(("yes |", "NO |"))]
    assert len(measured) == 2 and all(manual.count(line) == 1 for line in measured)
    assert f"at 1% loss | {measured[0].split(' | ')[1]} | " in readme
    for file, text in zip(files, (readme, manual)):
        gone = set((ROOT / file).read_text().splitlines()) - set(text.splitlines())
        assert all(any(words in line for words in ("1% loss", "RSS", "Medians", "| Sluice |"))
                   for line in gone), gone
    chart = ElementTree.parse(tmp_path / "doc/reference/goodput_by_loss.svg")
    assert len(chart.findall("{*}circle")) == 6


@two_cpus
@pytest.mark.parametrize("program, measure", [
    ("dpdk-testpmd", measures.testpmd(82, 8, 1)),
    ("ucx_perftest", measures.ucx("sm", "tag_bw", 8, "msg_per_s"))], ids=["testpmd", "ucx"])
def test_a_reference_gives_a_rate(program, measure):
    if shutil.which(program) is None:
        pytest.skip(f"there is no {program}: devtools/setup.sh bench")
    if program == "ucx_perftest" and run("unshare", "-rn", "true").returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    assert measure(0.2 if program == "dpdk-testpmd" else 0.001) > 0  # UCX takes a count


def test_a_ratio_is_taken_within_each_run_against_the_best_variant():
    samples = {"Sluice": [7, 14, 6], "rsize=8": [1, 1, 1], "rsize=10": [10, 20, 10],
               "rsize=12": [30, 2, 2]}
    assert Outcome(ROW["rate"], samples).cells()[2:] == [
        "testpmd, 82-byte frames, rsize=10", "10.00 M/s (10.00 to 20.00)", "0.700", "at least 0.7",
        "yes"]
    assert not Outcome(ROW["rate"], {**samples, "Sluice": [7, 13, 6]}).is_met()
    assert [Outcome(ROW["idle_bytes"], {"Sluice": [size]}).is_met()
            for size in (2047, 2048)] == [True, False]
    peers = dict(zip(["Sluice", *ROW["ucx_latency"].variants], [[0.6], [6], [0.2]]))
    assert Outcome(ROW["ucx_latency"], peers).cells()[-1] == "UCX over shared memory"


def test_the_manual_has_every_row():
    manual = (ROOT / "doc/reference/bench.md").read_text()
    assert [each.key for each in [*ROWS, *CHARTS] if f"`{each.key}`" not in manual] == []
    assert "--rows takes" in compare("--rows", "speed").stderr
