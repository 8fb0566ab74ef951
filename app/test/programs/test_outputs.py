# SPDX-License-Identifier: BSD-3-Clause
"""No program ends well if something that it was asked to write is missing."""

import os
import resource
import signal

import pytest

from programs import BENCH, BUILD, INFO, finish, run, started

NIC = BUILD / "app/sluice-nic"
EXAMPLES = BUILD / "examples"


@pytest.mark.parametrize("command", [
    [BENCH, "--help"], [BENCH, "--version"], [INFO, "--help"], [INFO, "--version"],
    [NIC, "--help"], [NIC, "--version"], [BENCH, *"create --count 1 --json".split()],
    [INFO, "--device", "soft", "--json"], [EXAMPLES / "dc"], [EXAMPLES / "relay", 2],
], ids=lambda command: " ".join([command[0].name, *map(str, command[1:])]))
def test_standard_output_on_a_full_disk(command):
    with open("/dev/full", "w") as full:
        done = run(*command, stdout=full)
    assert done.returncode == 1 and done.stderr


@pytest.mark.parametrize("key", ["pcap", "trace", "device_trace"])
@pytest.mark.parametrize("command", [[BENCH, *"send_lat --pair --count 5 --device".split()],
                                     [INFO, "--device"], [EXAMPLES / "dc"]],
                         ids=lambda command: command[0].name)
def test_a_capture_or_a_trace_on_a_full_disk(command, key):
    done = run(*command, f"soft,{key}=/dev/full")
    devices = 2 if "--pair" in command else 1
    assert done.returncode == 1
    # A device says it when it happens, and again as the cause of its failed close.
    assert 1 <= done.stderr.count(f"{key}=/dev/full is cut short") <= 2 * devices


def test_a_capture_that_outgrows_its_room(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))
    done = run(BENCH, *"write_bw --pair --count 200 --pcap".split(), tmp_path / "x.pcap",
               preexec_fn=limit)
    assert done.returncode == 1 and "x.pcap is cut short" in done.stderr


def test_a_capture_whose_reader_goes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with started(EXAMPLES / "pingpong", f"soft,pcap={tmp_path}/pipe") as process:
        with (tmp_path / "pipe").open("rb") as reader:
            reader.read(100)
        done = finish(process)
    assert done.returncode == 1 and "cut short (Broken pipe)" in done.stderr


def test_the_server_of_a_guest_reports_its_capture_as_it_ends(short_tmp):
    os.mkfifo(short_tmp / "pipe")
    spec = f"soft,port=[net_null0],pcap={short_tmp}/pipe"
    with started("timeout", "--foreground", 60, NIC, "--socket", short_tmp / "nic", "--device",
                 spec) as process:
        with (short_tmp / "pipe").open("rb") as reader:
            reader.read(24)
        assert any("cut short" in line for line in iter(process.stderr.readline, ""))
        process.send_signal(signal.SIGTERM)
        assert finish(process).returncode == 1


def test_two_devices_do_not_write_one_capture(short_tmp):
    capture = short_tmp / "x.pcap"
    with started(NIC, "--socket", short_tmp / "nic", "--device", f"soft,pcap={capture}") as first:
        assert "listening" in first.stdout.readline()
        with started(EXAMPLES / "dc", f"soft,pcap={capture}") as second:
            done = finish(second)
        assert done.returncode == 0 and f"{capture}.{second.pid}" in done.stderr
    assert capture.stat().st_size == 24 < os.path.getsize(f"{capture}.{second.pid}")


@pytest.mark.parametrize("key", ["loss", "reorder", "duplicate", "corrupt"])
def test_a_bare_1_is_no_fraction(key):
    done = run(INFO, "--device", f"soft,{key}=1")
    assert done.returncode == 1 and "ambiguous: write 1% or 100%" in done.stderr


@pytest.mark.parametrize("rounds", ["ten", "1e3", "-1"])
def test_rping_takes_only_whole_numbers(rounds):
    done = run(EXAMPLES / "rping", "soft", "192.0.2.1", rounds)
    assert done.returncode == 2 and "not a whole number" in done.stderr
