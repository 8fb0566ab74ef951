# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench --pair: each test, its data, its output and its end."""

import os
import pty
import signal
import tempfile
from pathlib import Path

import pytest

from programs import (BENCH, children, finish, is_running, json_lines, pair, run, started,
                      wait_until)

ODD_SIZE = "--size 9001"  # three packets, the last one padded
WORK = [f"{test} {ODD_SIZE}" for test in (
    "write_bw", "write_bw --imm", "read_bw", "send_bw", "send_bw --imm", "write_lat",
    "write_lat --imm", "read_lat", "send_lat", "send_lat --imm")]
WORK += ["atomic_bw --atomic add", "atomic_bw --atomic cas"]
FAULTS = "--loss 1% --reorder 1% --duplicate 1% --corrupt 1% --seed 7 --ack-timeout 14"


@pytest.mark.parametrize("work", WORK)
def test_every_byte_arrives(work):
    count = 200 if "_lat" in work else 3001
    result = pair(f"{work} --verify --count {count}")
    assert result["messages"] == count and result["verified"]


@pytest.mark.parametrize("work", ["write_bw --size 3k --mtu 1024", "read_bw --size 3k --mtu 1024",
                                  "send_bw --size 3k --mtu 1024 --imm", "atomic_bw --atomic cas",
                                  "send_lat --size 2k --mtu 256"])
def test_every_byte_arrives_through_faults(work):
    count = 20 if "_lat" in work else 150
    result = pair(f"{work} --verify --count {count} {FAULTS}")
    assert result["messages"] == count and result["retransmits"] > 0


@pytest.mark.parametrize("work", [
    "write_bw --size 8 --qps 5 --depth 7 --burst 3", "send_bw --size 0", "read_bw --size 1 --qps 3",
    "write_bw --size 1M --mtu 256", "atomic_bw --qps 4 --depth 1", "write_lat --size 1",
    "send_bw --size 200 --inline 200", "write_bw --size 100 --ip 2001:db8::1/64",
    "send_bw --size 5k --device soft,progress=service",
    "read_bw --size 5k --device soft,profile=connectx"])
def test_shapes_of_work(work):
    assert pair(f"{work} --verify --time 20ms")["seconds"] >= 0.02


@pytest.mark.parametrize("test", ["write_bw", "send_bw", "read_lat", "send_lat"])
def test_figures_agree_with_each_other(test):
    result = pair(f"{test} --size 4KiB --time 0.05")
    assert (result["test"], result["size"], result["mtu"]) == (test, 4096, 4096)
    assert result["msg_per_s"] == pytest.approx(result["messages"] / result["seconds"], rel=1e-3)
    assert result["gbit_per_s"] == pytest.approx(result["msg_per_s"] * 4096 * 8e-9, rel=1e-3)
    assert ("p50_us" in result) == test.endswith("_lat")
    if test.endswith("_lat"):
        assert 0 < result["min_us"] <= result["p50_us"] <= result["p99_us"] <= result["max_us"]


@pytest.mark.parametrize("test, share", [("read_lat", 1), ("send_lat", 0.5), ("write_lat", 0.5)])
def test_latency_is_the_documented_share_of_a_round_trip(test, share):
    result = pair(f"{test} --count 1")
    assert result["p50_us"] == pytest.approx(result["seconds"] * 1e6 * share, rel=0.01, abs=1)


def test_all_sizes():
    results = json_lines(run(BENCH, *"write_bw --pair --json --size all --count 2".split()))
    assert [result["size"] for result in results] == [1 << power for power in range(1, 24)]


def test_a_dead_link_is_an_error():
    done = run(BENCH, *"write_bw --pair --json --loss 100% --ack-timeout 8".split())
    assert done.returncode == 1 and "--ack-timeout" in done.stderr
    assert '"errors": 1' in done.stdout


def test_one_cpu_is_enough():
    done = run("taskset", "-c", min(os.sched_getaffinity(0)), BENCH,
               *"send_lat --pair --json --verify --count 200".split())
    assert json_lines(done)[0]["messages"] == 200


def test_eal_arguments_come_first():
    done = run(BENCH, f"--lcores=0@{min(os.sched_getaffinity(0))}",
               *"--no-huge -m 512 --no-pci -- read_bw --pair --json --count 9".split())
    assert json_lines(done)[0]["messages"] == 9


def test_progress_shows_only_on_a_terminal():
    command = [BENCH, "write_bw", "--pair", "--time", "0.4"]
    screen, terminal = pty.openpty()
    assert run(*command, stdout=terminal, stderr=terminal).returncode == 0
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "measuring" in shown and "retransmits" in shown
    piped = run(*command)
    assert "measuring" not in piped.stdout + piped.stderr
    assert piped.stdout.splitlines()[-1].split()[:2] == ["64", "KiB"]


def running_server(client, folder):
    """Once its link is up, a server spends time of its own only on the test."""
    def user_ticks():
        return int(Path(f"/proc/{server}/stat").read_text().split()[13])

    [server] = wait_until(lambda: children(client.pid))
    wait_until(lambda: any(folder.glob("*/link")))
    linked = user_ticks()
    wait_until(lambda: user_ticks() > linked + 5)
    return server


@pytest.mark.parametrize("early", [True, False])
def test_ctrl_c_leaves_nothing(short_tmp, early):
    with started(BENCH, "write_bw", "--pair", "--time", "100") as client:
        server = wait_until(lambda: children(client.pid))[0] if early \
            else running_server(client, short_tmp)
        os.killpg(client.pid, signal.SIGINT)
        assert finish(client).returncode == 128 + signal.SIGINT
    assert not is_running(server) and not any(short_tmp.iterdir())


@pytest.mark.parametrize("victim", ["client", "server"])
def test_neither_end_outlives_the_other(short_tmp, victim):
    with started(BENCH, "send_lat", "--pair", "--time", "100") as client:
        server = running_server(client, short_tmp)
        os.kill(client.pid if victim == "client" else server, signal.SIGKILL)
        wait_until(lambda: not is_running(server) and not is_running(client.pid))
        assert client.wait() != 0


def test_a_pair_can_meet_on_a_local_link():
    with tempfile.TemporaryDirectory() as folder:
        result = pair("write_bw --verify --count 200 --loss 1% --device", f"soft,local={folder}")
        assert result["verified"] and result["retransmits"] > 0 and os.listdir(folder) == []
