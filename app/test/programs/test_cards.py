# SPDX-License-Identifier: BSD-3-Clause
"""Programs on the software HCA's imitations of cards, whose links come up late."""

import re

import pytest

from programs import BUILD, INFO, ROOT, run

CARDS = ["cx4", "cx5", "cx6dx", "cx7", "cx5-vf"]
LINK_IS_UP = re.compile(r"^QUERY_VPORT_STATE .* out=\w{31}1 ", re.M)


@pytest.mark.parametrize("card", CARDS)
def test_the_self_test_passes(tmp_path, card):
    done = run(INFO, "--device", f"soft,profile={card}", "--selftest", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("example", ["pingpong", "dc", "fast_registration", "qp_groups"])
def test_an_example_waits_for_the_link(tmp_path, example):
    done = run(BUILD / "examples" / example, "soft,profile=cx5,shares=9,trace=trace", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert LINK_IS_UP.search((tmp_path / "trace").read_text().partition("CREATE_QP ")[0])


def test_each_capability_of_the_cards_has_a_field():
    """A name with no field would be passed over."""
    table = (ROOT / "drivers/soft/firmware/cards.c").read_text()
    layouts = "".join(path.read_text() for path in (ROOT / "drivers/common").glob("layout_*.def"))
    names = re.findall(r'^\t\{ "(\w+)",', table, re.M)
    assert names and [name for name in names if f", {name}, " not in layouts] == []
