# SPDX-License-Identifier: BSD-3-Clause
"""The tool that compares commands must notice every kind of difference."""

import subprocess
from pathlib import Path

import pytest

TOOL = Path(__file__).resolve().parents[3] / "devtools/compare_commands.py"
ENABLE, SET_ISSI, INIT = (("ENABLE_HCA", 0x104, {}), ("SET_ISSI", 0x10b, {}),
                          ("INIT_HCA", 0x102, {}))
QPC = 24  # its first byte in CREATE_QP


def create_qp(changes):
    return ("CREATE_QP", 0x500, changes)


def line(name, opcode, changes):
    message = bytearray(opcode.to_bytes(2, "big").ljust(0x118, b"\0"))
    for offset, value in changes.items():
        message[offset] = value
    return f"{name} in={message.hex()} out={'00' * 16} status=0x00\n"


def compare(folder, ours, theirs, reasons=""):
    for name, commands in (("ours", ours), ("theirs", theirs)):
        (folder / name).write_text("".join(line(*command) for command in commands))
    (folder / "reasons").write_text(reasons)
    return subprocess.run([TOOL, "ours", "theirs", "--reasons", "reasons"], cwd=folder,
                          capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("changes, report", [({QPC + 7: 5}, "CREATE_QP qpc.pd 0x5 0x0"),
                                             ({QPC + 35: 9}, "CREATE_QP ads.hop_limit 0x9 0x0"),
                                             ({QPC + 16: 1}, "CREATE_QP bits@0x140 0x1000000 0x0"),
                                             ({0x117: 3}, "CREATE_QP pas.flags 0x3 0x0")])
def test_a_difference_is_named(tmp_path, changes, report):
    result = compare(tmp_path, [INIT, create_qp(changes)], [INIT, create_qp({0x112: 0x77})])
    assert result.returncode == 1
    assert result.stdout.splitlines()[:-1] == [f"{report}: NOT LISTED"]


def test_another_order_and_a_missing_command_are_differences(tmp_path):
    result = compare(tmp_path, [SET_ISSI, ENABLE, INIT], [ENABLE, SET_ISSI, INIT, create_qp({})])
    assert "SET_ISSI (order) 0x0 0x1" in result.stdout
    assert "CREATE_QP (sent) 0x0 0x1" in result.stdout


@pytest.mark.parametrize("reasons, status", [("*_QP qpc.pd + +\n  Numbers.", 1),
                                             ("*_QP qpc.pd 0 +\n  Numbers.", 0),
                                             ("*_QP qpc.pd 0 +", 2)])
def test_a_reason_covers_only_its_values(tmp_path, reasons, status):
    result = compare(tmp_path, [INIT, create_qp({})], [INIT, create_qp({QPC + 7: 5})], reasons)
    assert result.returncode == status
