# SPDX-License-Identifier: BSD-3-Clause
"""DPDK 24.11, which the root has, and the newest that Debian packages. Both builds have -Werror."""

import pytest
from lab.newest_dpdk import FOLDER, NO_SDK, NewestDpdk
from lab.process import LabError, run
from lab.root import LAB, root

# Debian may move past this release on any day, and a change in DPDK is then no fault of a commit.
LAST_RELEASE_THAT_MUST_PASS = (25, 11)


def test_the_c_tests_pass_on_dpdk_24_11(guest_build):
    assert run([LAB / "enter", "pkg-config", "--modversion", "libdpdk"]).startswith("24.11.")
    run([LAB / "enter", "meson", "test", "-C", "build-lab", "--no-rebuild", "--print-errorlogs",
         "--timeout-multiplier", "3"], timeout=900)


def test_the_benchmark_passes_on_dpdk_24_11(guest_build):
    output = run([LAB / "enter", "build-lab/app/sluice-bench", "write_bw", "--pair", "--verify",
                  "--count", "1000", "--json"])
    assert '"errors": 0' in output


@pytest.fixture(scope="module")
def fetched():
    root()
    try:
        return NewestDpdk()
    except (LabError, OSError) as error:
        pytest.skip(f"Debian's newest DPDK cannot be fetched, or does not fit the root: {error}")


@pytest.fixture
def newest(fetched, request):
    if fetched.release > LAST_RELEASE_THAT_MUST_PASS:
        request.applymarker(pytest.mark.xfail(reason=f"Sluice needs porting to {fetched.version}"))
    return fetched


def run_suites(dpdk, names):
    dpdk.build()
    dpdk.run(f"meson test -C {FOLDER}/build --no-rebuild --print-errorlogs --timeout-multiplier 3 "
             + names)


def test_everything_builds_and_carries_traffic_on_the_newest_dpdk(newest):
    run_suites(newest, "driver ports")
    assert newest.run("pkg-config --modversion libdpdk").startswith("%d.%02d." % newest.release)
    assert f"{FOLDER}/dpdk/" in newest.run(f"ldd {FOLDER}/build/lib/libsluice.so")
    assert '"errors": 0' in newest.run(
        f"{FOLDER}/build/app/sluice-bench write_bw --pair --verify --count 1000 --json")


def test_net_sluice_works_on_the_newest_dpdk(newest):
    if NO_SDK.exists():
        pytest.skip(f"the source of DPDK {newest.version}, which has the driver SDK's headers,"
                    f" cannot be fetched: {NO_SDK.read_text()}")
    run_suites(newest, "ethdev")
    newest.run(f"test -e {FOLDER}/build/drivers/librte_net_sluice.so")
