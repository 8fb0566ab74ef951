# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench: what it takes and what it refuses."""

import re

import pytest

from programs import BENCH, ROOT, pair, run

PEER = "--peer 192.0.2.2 --peer-mac 02:00:00:00:00:02 --peer-qpn 1"


@pytest.mark.parametrize("arguments, reason", [
    ("", "name a test"),
    ("write_bw", "exactly one of --pair"),
    ("write_bw --pair --listen", "exactly one of --pair"),
    ("wrte_bw --pair", 'no test "wrte_bw"; it has: write_bw'),
    ("write_bw read_bw --pair", "already write_bw"),
    ("write_bw --pair --fast", "unknown option --fast"),
    ("write_bw --pair --size", "--size needs a value"),
    ("write_bw --size --pair", "--size needs a value"),
    ("write_bw --pair=yes", "takes no value"),
    *[(f"write_bw --pair --size {size}", "--size takes a size")
      for size in ("-1", "4q", "3G", "1.5", "k", "1e99", "99999999999999999999")],
    *[(f"write_bw --pair --time {time}", "--time takes") for time in ("0", "-1", "nan", "inf")],
    ("write_bw --pair --time 1 --count 1", "not both"),
    ("write_bw --pair --mtu 1500", "RoCE MTU"),
    ("write_bw --pair --qps 0", "--qps takes a whole number from 1"),
    ("write_bw --pair --depth 4 --burst 5", "more than --depth"),
    ("write_bw --pair --loss 1", "ambiguous: write 1% or 100%"),
    ("write_bw --pair --corrupt 1.0", "ambiguous"),
    ("write_bw --pair --loss 5", "fraction from 0 to 1"),
    ("write_bw --pair --transport ud", "UD cannot carry write_bw: it has only SEND"),
    ("read_lat --pair --transport uc", "or one of write_bw send_bw"),
    ("flush_bw --pair --transport dc", "DC cannot carry flush_bw"),
    ("chain_lat --pair --transport xrc", "XRC cannot carry chain_lat"),
    ("send_bw --pair --transport ud --size 2k --mtu 1024", "--size of 1024 at most"),
    ("write_bw --pair --inline-receive 8", "is for SEND, READ and atomics"),
    ("send_bw --pair --inline-receive 1k", "lower --inline-receive"),
    ("create --pair", "does not apply to create"),
    ("create --count 9999999", "lower --count"),
    ("key_lat --size all", "one buffer's"),
    ("spread --qps 1", "QP group"),
    ("send_bw --pair --multicast", "--multicast is for --transport ud"),
    ("write_bw --pair --srq", "--srq is for send_bw"),
    ("send_bw --pair --srq --transport uc", "any transport but UC"),
    ("write_bw --pair --transport tcp", "one of rc|uc"),
    ("write_bw --pair --atomic cas", "does not apply to write_bw"),
    ("read_bw --pair --imm", "does not apply to read_bw"),
    ("send_lat --pair --qps 2", "does not apply to send_lat"),
    ("atomic_bw --pair --size 16", "always 8 bytes"),
    ("write_lat --pair --size 0", "last byte"),
    ("write_bw --pair --port net_null0", "use --listen and --connect"),
    ("write_bw --pair --device soft,colour=red", "colour"),
    ("write_bw --pair --ip 192.0.2.999", "192.0.2.999"),
    ("write_bw --pair --pcap /nonexistent/x.pcap", "/nonexistent/x.pcap"),
    ("write_bw --pair --verify --size 2G --depth 4096", "memory"),
    ("write_bw --connect 127.0.0.1:70000", "from 1 to 65535"),
    ("target", "needs --peer"),
    (f"target {PEER}", "needs a wire"),
    (f"target {PEER} --pair", "does not apply to target"),
    (f"target {PEER} --peer-mac 02:00", "--peer-mac takes"),
    (f"target {PEER} --peer-psn 0x1000000", "--peer-psn takes"),
])
def test_bad_input_gets_its_reason(short_tmp, arguments, reason):
    done = run(BENCH, "--json", *arguments.split())
    assert done.returncode in (1, 2) and done.stdout == ""
    assert reason in done.stderr
    assert not any(short_tmp.iterdir())


@pytest.mark.parametrize("text, size", [("4k", 4096), ("4K", 4096), ("1.5KB", 1536),
                                        ("1M", 1 << 20), ("0x40", 64)])
def test_sizes_as_people_type_them(text, size):
    assert pair(f"write_bw --count 1 --size={text}")["size"] == size


def test_the_manual_has_every_test_and_option():
    done = run(BENCH, "--help")
    names = re.findall(r"^  ([-\w]+)", done.stdout, re.MULTILINE)
    manual = (ROOT / "doc/reference/bench.md").read_text()
    assert done.returncode == 0 and {"write_bw", "--verify"} <= set(names)
    assert [name for name in names if f"`{name}" not in manual] == []
