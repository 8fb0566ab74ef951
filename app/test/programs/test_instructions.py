# SPDX-License-Identifier: BSD-3-Clause
"""devtools/instructions.py: reading callgrind's profiles."""

import sys

import pytest

from programs import ROOT

sys.path.insert(0, str(ROOT / "devtools"))
from instructions import for_each_write  # noqa: E402
from measures import MeasureError  # noqa: E402

PROFILE = """positions: instr line
events: Ir
summary: 400

fn=counted_post_32
0x1200 17 64
fi=verbs.h
+4 -3 32
cfn=post
calls=2 0x9000 5
* * 160

fn=post
0x9000 5 160

fn=counted_poll_32
-16 40 128

totals: 384
"""


def test_a_step_costs_its_own_instructions_and_those_of_its_calls():
    assert for_each_write(PROFILE, "case 32: 64 WRITEs\n") == {"32": {"post": 4, "poll": 2}}


@pytest.mark.parametrize("profile, output, words", [
    (PROFILE, "", "counted nothing"),
    (PROFILE, "case 1: 64 WRITEs\n", "counted nothing"),
    (PROFILE + "fn=pthread_spin_lock\n0x10 1 4\n", "case 32: 64 WRITEs\n", "a lock"),
], ids=["no-case", "no-function", "lock"])
def test_a_profile_of_other_work_is_refused(profile, output, words):
    with pytest.raises(MeasureError, match=words):
        for_each_write(profile, output)
