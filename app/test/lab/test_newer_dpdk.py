# SPDX-License-Identifier: BSD-3-Clause
"""The root has the other DPDK release that Sluice supports. Its build has -Werror."""

from lab.process import run
from lab.root import LAB


def test_the_c_tests_pass_on_dpdk_24_11(guest_build):
    assert run([LAB / "enter", "pkg-config", "--modversion", "libdpdk"]).startswith("24.11.")
    run([LAB / "enter", "meson", "test", "-C", "build-lab", "--no-rebuild", "--print-errorlogs",
         "--timeout-multiplier", "3"], timeout=900)


def test_the_benchmark_passes_on_dpdk_24_11(guest_build):
    output = run([LAB / "enter", "build-lab/app/sluice-bench", "write_bw", "--pair", "--verify",
                  "--count", "1000", "--json"])
    assert '"errors": 0' in output
