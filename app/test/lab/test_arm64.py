# SPDX-License-Identifier: BSD-3-Clause
"""arm64, under an emulator. doc/reference/platforms.md says what that cannot show."""

import re

import pytest
from lab.arm64 import BUILD, PAGE_BYTES, TRIPLET, build, emulator, sysroot
from lab.process import run

SUITES = {"driver": "app/test/driver/sluice-test-driver",
          "device": "app/test/device/sluice-test-device"}


@pytest.fixture(scope="module", autouse=True)
def cross_build():
    build(*SUITES.values(), "buildtools/lockless.checked", "app/sluice-bench", "app/sluice-info",
          "app/sluice-nic", "app/sluice-run")


@pytest.mark.parametrize("suite", SUITES)
def test_the_suite_passes(suite):
    run(["meson", "test", "-C", BUILD, "--no-rebuild", "--print-errorlogs",
         "--timeout-multiplier", "3", suite], timeout=2000)


def test_the_suites_had_pages_of_64_kib():
    if int(re.search(r"version (\d+)", run(["qemu-aarch64", "--version"]))[1]) >= 9:
        pytest.skip("from version 9, qemu-user gives its program the host's page size")
    shown = run([*emulator(), "-E", "LD_SHOW_AUXV=1", sysroot() / f"usr/lib/{TRIPLET}/libc.so.6"])
    assert re.search(r"AT_PAGESZ: *(\d+)", shown)[1] == str(PAGE_BYTES)


def instructions_of(function):
    listing = run([f"{TRIPLET}-objdump", f"--disassemble={function}", "--no-show-raw-insn",
                   BUILD / "lib/libsluice.so"])
    return [" ".join(line.split()) for line in re.findall(r"^ *[0-9a-f]+:\t(.+)", listing, re.M)]


def test_the_data_path_has_the_barriers_of_rdma_core():
    """udma_to_device_barrier() is "dmb oshst", and udma_from_device_barrier() is "dmb oshld"."""
    assert instructions_of("hca_lockless_post_send").count("dmb oshst") >= 2
    assert "dmb oshst" in instructions_of("hca_lockless_post_recv")
    assert "dmb oshld" in instructions_of("hca_lockless_poll")


def test_the_icrc_runs_on_crc_or_pmull_instructions(tmp_path):
    """The emulator logs each instruction that it meets for the first time."""
    log = tmp_path / "instructions"
    output = run([*emulator(), "-d", "in_asm", "-D", log, BUILD / SUITES["device"], "icrc",
                  "published_vectors_match"])
    assert "[       OK ] published_vectors_match" in output
    assert re.search(r"\s(crc32x|pmull2?)\s", log.read_text())
