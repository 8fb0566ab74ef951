# SPDX-License-Identifier: BSD-3-Clause
"""Cross-channel on the wire, in the examples and in sluice-bench."""

import os
import signal

import pytest
from scapy.contrib.roce import AETH, BTH
from scapy.utils import rdpcap

from programs import BENCH, BUILD, finish, json_lines, run, started, wait_until
from roce import ACK, SEND_ONLY

TESTS = BUILD / "app/test/channel/sluice-test-channel"
WORDS = ["first", "second", "onward to B", "onward to C", "back to A"]
PROFILES = pytest.mark.parametrize("profile", ["full", "connectx"])


@PROFILES
def test_no_managed_request_leaves_early(tmp_path, profile):
    """All three posts are made before the first message, and C is slow to take its own."""
    capture = tmp_path / "chain.pcap"
    done = run(TESTS, "tasks", "sends_leave_after_two_receives",
               env={**os.environ, "SLUICE_TEST_DEVICE": f"soft,profile={profile},pcap={capture}"})
    assert done.returncode == 0, done.stdout + done.stderr
    sent, acknowledged = {}, {}  # by PSN: the words and the first frame, and the frame of the ACK
    for number, packet in enumerate(rdpcap(str(capture))):
        header = packet[BTH]
        if header.opcode == SEND_ONLY:
            words = bytes(header.payload).partition(b"\0")[0].decode()
            sent.setdefault(header.psn, (words, number))
        elif header.opcode == ACK and packet[AETH].syndrome < 0x20:
            acknowledged.setdefault(header.psn, number)
    psns = {words: [psn for psn in sent if sent[psn][0] == words] for words in WORDS}
    assert [len(psns[words]) for words in WORDS] == [3] * len(WORDS) and len(sent) == 15
    for post in range(3):
        _, second, to_b, to_c, back = (sent[psns[words][post]][1] for words in WORDS)
        assert second < to_b and second < to_c
        assert to_c < acknowledged[psns["onward to C"][post]] < back


@PROFILES
@pytest.mark.parametrize("example, nodes, ending", [
    ("relay", 5, 'node 4 has "hello from node 0"'),
    ("barrier", 4, "4 nodes passed 100 barriers"),
    ("barrier", 7, "7 nodes passed 100 barriers"),
    ("broadcast", 10, "10 nodes have the same 131072 bytes")])
def test_example(example, nodes, ending, profile):
    done = run(BUILD / "examples" / example, nodes, f"soft,progress=service,profile={profile}")
    assert done.returncode == 0 and done.stdout.splitlines()[-1] == ending, done.stderr
    assert done.stdout.count("waits at step") == (nodes - 1 if example == "barrier" else 0)


@pytest.mark.parametrize("nodes", ["1", "65", "4x"])
def test_example_refuses_a_bad_count(nodes):
    done = run(BUILD / "examples/relay", nodes)
    assert done.returncode == 2 and "usage" in done.stderr


@pytest.mark.parametrize("more", ["", "--device soft,profile=connectx",
                                  "--size 5000 --mtu 1024 --loss 0.02 --ack-timeout 15"])
def test_chain_lat_runs_its_four_cases(short_tmp, more):
    count = 10 if "loss" in more else 70  # past the relay's 64 slots
    results = json_lines(run(BENCH, "chain_lat", "--pair", "--json", "--count", count,
                             *more.split()))
    assert [(result["application"], result["relay"]) for result in results] == [
        (application, relay) for application in ("idle", "computing")
        for relay in ("application", "offloaded")]
    for result in results:
        assert (result["messages"], result["errors"]) == (count, 0)
        assert 0 < result["p50_us"] <= result["p99_us"] <= result["max_us"]
    assert list(short_tmp.iterdir()) == []


@pytest.mark.parametrize("arguments, reason", [
    ("", "give --pair"), ("--listen", "does not apply"), ("--pair --qps 2", "does not apply"),
    ("--pair --size all", "one --size"), ("--pair --port net_null0", "no card or port"),
    ("--pair --device soft,progress=inline", "leave out progress=")])
def test_chain_lat_refuses(arguments, reason):
    done = run(BENCH, "chain_lat", *arguments.split())
    assert done.returncode == 2 and reason in done.stderr


def test_chain_lat_fails_on_a_dead_link():
    done = run(BENCH, "chain_lat", "--pair", "--json", "--loss", "100%", "--ack-timeout", 8)
    assert done.returncode == 1 and "the client failed" in done.stderr
    assert '"errors": 1' in done.stdout


def test_chain_lat_can_be_interrupted(short_tmp):
    with started(BENCH, "chain_lat", "--pair", "--time", 100) as bench:
        wait_until(lambda: list(short_tmp.glob("*/link")))
        bench.send_signal(signal.SIGINT)
        assert finish(bench).returncode == 128 + signal.SIGINT
    assert list(short_tmp.iterdir()) == []
