# SPDX-License-Identifier: BSD-3-Clause
"""Sluice among DPDK's own tools: telemetry and logs. And what its library never calls."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from collections import defaultdict
from shutil import which

import pytest

from programs import BENCH, BUILD, DEADLINE, INFO, finish, run, started

EAL = "--no-huge -m 256 --no-pci".split()
QUIET_EAL = [*EAL, "--no-shconf", "--no-telemetry"]


@pytest.fixture
def telemetry(short_tmp, monkeypatch):
    """A connected QP's announcement, and a function that asks its process by the stock script."""
    script = which("dpdk-telemetry.py")
    if script is None:
        pytest.skip("dpdk-telemetry.py is not installed")
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(short_tmp))

    def ask(*commands):
        done = subprocess.run([sys.executable, script], input="\n".join([*commands, "quit\n"]),
                              capture_output=True, text=True, timeout=DEADLINE, check=True)
        return [next(iter(json.loads(line).values()))
                for line in done.stdout.splitlines()[-len(commands):]]

    # What net_null receives is frames of zeros, without end.
    with started(BENCH, *EAL, "--lcores", f"0@{min(os.sched_getaffinity(0))}", "--", "target",
                 "--port", "net_null0", "--ip", "192.0.2.1/24", "--peer", "192.0.2.2", "--peer-mac",
                 "02:00:00:00:00:02", "--peer-qpn", "291", "--mtu", "512", "--json") as process:
        assert select.select([process.stdout], [], [], DEADLINE)[0]
        line = process.stdout.readline()
        assert line, finish(process).stderr
        yield json.loads(line), ask
        process.send_signal(signal.SIGINT)
        assert finish(process).returncode == 0


def test_telemetry_shows_devices_counters_and_qps(telemetry):
    target, ask = telemetry
    qpn = target["qpn"]
    commands, ids, info, qps, later, qp, counters = ask(
        "/", "/sluice/list", "/sluice/info,0", "/sluice/qps,0", f"/sluice/qps,0,{qpn + 1}",
        f"/sluice/qp,0,{qpn:#x}", "/sluice/counters,0")
    assert "/sluice/counters" in commands and ids == [0]
    assert (info["name"], info["mac"].lower(), info["link"]) == ("soft", target["mac"], "up")
    assert qps[str(qpn)] == "RTS" and all(int(number) > qpn for number in later)
    assert [qp[key] for key in ("state", "transport", "peer", "peer_qpn", "mtu")] == [
        "RTS", "RC", "192.0.2.2", 291, 512]

    [again] = ask("/sluice/counters,0")
    assert again["rx_write_requests"] == 0
    assert sum(again.values()) > sum(counters.values())

    wrong = ["/sluice/info", "/sluice/info,1", "/sluice/counters,x", "/sluice/qps,0,",
             "/sluice/qp,0", "/sluice/qp,0,4294967295", "/sluice/info,4294967296"]
    assert ask(*wrong) == [None] * len(wrong)


def sluice_lines(level, device):
    levels = [f"--log-level={level}"] if level else []
    done = run(INFO, *QUIET_EAL, *levels, "--", "--device", device)
    return re.findall("^sluice: .*", done.stdout + done.stderr, re.M)


def test_logs_obey_the_eals_log_level():
    assert sluice_lines(None, "soft") == []
    assert "sluice: soft: raise the link" in sluice_lines("sluice:debug", "soft")
    [error] = sluice_lines(None, "soft,mtu=300")
    assert "give 256, 512" in error
    assert sluice_lines("sluice:critical", "soft,mtu=300") == []
    assert sluice_lines("critical", "soft,mtu=300") == []


def test_few_parts_of_the_library_can_take_a_signal_or_start_a_thread():
    users = defaultdict(set)
    for line in run("nm", "-A", "-u", BUILD / "lib/libsluice-internal.a").stdout.splitlines():
        users[line.split()[-1]].add(line.split(":")[1].rpartition("/")[2].removeprefix(".._"))
    forbidden = (r"fork|clone|system|popen|exit|timer_create|"
                 r"thrd_create|rte_\w*thread_create\w*|rte_eal_\w*remote_launch|p(rintf|uts|error)")
    assert {name: files for name, files in users.items() if re.fullmatch(forbidden, name)} == {}
    assert users["sigaction"] | users["signal"] | users["__sysv_signal"] == {
        "drivers_soft_memory_fault_handler.c.o"}
    assert users["pthread_create"] == {"drivers_common_thread.c.o", "lib_sluice_eal.c.o"}
