# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench's tests of one device."""

import pytest

from programs import BENCH, json_lines, run


def results(arguments):
    return json_lines(run(BENCH, *arguments.split(), "--json"))


def test_every_kind_of_key_is_written_through():
    found = results("key_lat --size 9001 --burst 3 --count 10 --verify")
    assert [(each["method"], each["keys"]) for each in found] == [
        (method, 10) for method in ("map", "command", "fast", "window1", "window2")]


def test_a_dc_initiator_is_smaller_than_its_rc_qps():
    dc, rc = results("reach")
    assert (dc["transport"], rc["transport"], dc["targets"]) == ("dc", "rc", 1000)
    assert rc["sender_bytes"] >= 1000 * 128 * 64  # their send rings alone
    assert 128 * 64 <= dc["sender_bytes"] < rc["sender_bytes"] / 10


def test_objects_are_weighed():
    qp, region = results("create --count 10000")
    assert (qp["object"], region["object"]) == ("qp", "region")
    assert 0 < qp["bytes"] - qp["ring_bytes"] < 2048 and 0 <= region["bytes"] < 512


def test_device_and_library_spread_alike():
    [device], [library] = (results(f"spread --time 1ms --device soft,profile={profile}")
                           for profile in ("full", "connectx"))
    assert (device["spread_by"], library["spread_by"]) == ("device", "library")
    assert device["fewest"] == library["fewest"] < 125 < device["most"] == library["most"]
    worst = max(device["most"] - 125, 125 - device["fewest"]) / 125
    assert device["from_even"] == pytest.approx(worst, abs=1e-3) and worst < 0.3


def test_the_table_has_the_keys_as_headings():
    heading, row = run(BENCH, *"spread --flows 1 --qps 2 --time 1ms".split()).stdout.splitlines()
    shown = dict(zip(heading.split(), row.split(), strict=True))
    assert (shown["fewest"], shown["most"], shown["from_even"]) == ("0", "1", "1.000")
