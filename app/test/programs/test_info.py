# SPDX-License-Identifier: BSD-3-Clause
"""sluice-info and its self-test."""

import json
import re

import pytest

from programs import BENCH, INFO, ROOT, has_disk, json_lines, run, started

ABSENT_CARD = "ffff:ff:1f.6"


def test_it_describes_the_software_hca():
    spec = "soft,ip=192.0.2.7/24,ip=2001:db8::7,mtu=1024,mac=02:00:00:00:00:07"
    [device] = json_lines(run(INFO, "--json", "--device", spec))
    assert {"rc", "atomic", "software", "dc", "inline_receive"} <= set(device["capabilities"])
    assert not [name for name in device["capabilities"] if name.startswith("bit_")]
    assert device["limits"]["max_dc_responder_depth"] == 16
    assert device["limits"]["max_inline_receive_bytes"] == 64
    assert device["port"]["addresses"] == ["192.0.2.7", "2001:db8::7"]
    assert (device["port"]["mtu"], device["port"]["mac"]) == (1024, "02:00:00:00:00:07")
    assert device["limits"]["max_message_bytes"] == 1 << 31
    assert device["counters"]["drop_icrc"] == 0


def test_the_list_has_it_in_both_forms():
    [soft] = [device for device in json_lines(run(INFO, "--json")) if device["name"] == "soft"]
    text = [line.split() for line in run(INFO).stdout.splitlines()]
    assert "obstacle" not in soft and ["max_qps", str(soft["limits"]["max_qps"])] in text


@pytest.mark.parametrize("arguments, reason", [
    ("--colour", "unknown option --colour"), ("--device", "a value must follow --device"),
    ("soft", "write --device before soft"), ("--report x", "needs --selftest"),
    ("--device hard", "hard"), (f"--device {ABSENT_CARD}", ABSENT_CARD),
    ("--link-timeout 1", "needs --selftest"), ("--selftest --link-timeout 1,5", "seconds, not 1,5"),
    ("--selftest --link-timeout -1", "takes 0 to 3600"),
    ("--selftest --report /nonexistent/report", "cannot write /nonexistent/report")])
def test_bad_input_gets_its_reason(arguments, reason):
    done = run(INFO, *arguments.split())
    assert done.returncode in (1, 2) and reason in done.stderr


@pytest.mark.parametrize("device", ["soft", "soft,profile=connectx", "soft,progress=service"])
def test_selftest_passes_and_reports(tmp_path, device):
    results = json_lines(run(INFO, "--selftest", "--json", "--device", device, cwd=tmp_path))
    report = (tmp_path / "sluice-selftest.txt").read_text()
    unpassed = [(each["feature"], each["result"]) for each in results if each["result"] != "passed"]
    can_persist = "connectx" not in device and has_disk()
    assert unpassed == ([] if can_persist else [("flush_persist", "skipped")])
    assert {"link", "read", "compare_swap", "timestamp", "ipv6", "uc", "ud", "xrc", "dc_send",
            "cross_channel", "ethernet", "arp", "qp1", "cm"} <= {
        each["feature"] for each in results}
    assert "max_qps" in report and "CREATE_QP" in report.partition("== Commands")[2]


def test_a_failed_selftest_still_reports(tmp_path):
    done = run(INFO, "--selftest", "--device", ABSENT_CARD, "--report", tmp_path / "report")
    assert done.returncode == 1 and "0 passed, 1 failed" in done.stdout
    assert "failed: " in (tmp_path / "report").read_text()


def test_the_selftest_goes_on_when_the_link_stays_down(tmp_path):
    done = run(INFO, "--selftest", "--json", "--link-timeout", "0.05", "--device",
               f"soft,memif={tmp_path}/link,role=server,profile=connectx", cwd=tmp_path)
    results = {each["feature"]: each for each in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 1 and "still down after 50 ms" in results["link"]["reason"]
    assert [name for name, each in results.items() if each["result"] == "failed"] == ["link"]
    assert results["cm"]["result"] == "passed"


def test_the_selftest_asks_the_gateway_for_its_mac(tmp_path):
    link = f"soft,local={tmp_path}/link"
    with started(BENCH, "--listen", "192.0.2.1", "--device", link, "--ip", "192.0.2.1/24"):
        results = json_lines(run(INFO, "--selftest", "--json", "--device",
                                 f"{link},ip=192.0.2.2/24,gateway=192.0.2.1", cwd=tmp_path))
    assert {"feature": "gateway", "result": "passed", "reason": ""} in results


def test_the_manual_lists_just_the_counters_that_there_are():
    [device] = json_lines(run(INFO, "--json", "--device", "soft"))
    section = (ROOT / "doc/reference/devices.md").read_text().partition("## Counters")[2]
    first_cells = "".join(re.findall(r"^\|[^|]*", section, re.M))
    assert set(re.findall(r"`(\w+)`", first_cells)) == {
        name for name in device["counters"] if "_vport_" not in name}
