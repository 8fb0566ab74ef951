# SPDX-License-Identifier: BSD-3-Clause
"""Many lcores under ThreadSanitizer, with nothing suppressed. test.sh makes the build."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("SLUICE_BUILD", Path(__file__).resolve().parents[3] / "build/threads"))
PROGRAM = BUILD / "app/test/embed/sluice-test-embed"


def run(*arguments, **environment):
    # gcc 12's sanitizer cannot live with all the address randomisation of a newer kernel.
    unrandomised = ["setarch", "-R"]
    if subprocess.run([*unrandomised, "true"], capture_output=True).returncode != 0:
        unrandomised = []
    return subprocess.run([*unrandomised, PROGRAM, *arguments], text=True, timeout=900,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env={**os.environ, "TSAN_OPTIONS": "halt_on_error=1", **environment})


@pytest.mark.parametrize("topic, progress", [
    ("lcores", "inline"), ("lcores", "standby"), ("sleep", "inline"), ("sleep", "standby"),
    ("standby", "standby")])
def test_it_is_clean(topic, progress):
    done = run(topic, SLUICE_TEST_DEVICE=f"soft,progress={progress}")
    assert done.returncode == 0 and "[  PASSED  ]" in done.stdout, done.stdout
    assert "ThreadSanitizer" not in done.stdout


@pytest.mark.parametrize("race, place", [
    ("two_lcores_post_to_a_single_threaded_qp", "drivers/hca/"),
    ("a_buffer_is_used_before_its_completion", "drivers/soft/"),
])
def test_a_planted_race_is_caught(race, place):
    done = run("lcores", race, SLUICE_TEST_RACES="1")
    assert done.returncode != 0 and "ThreadSanitizer: data race" in done.stdout, done.stdout
    assert place in done.stdout
