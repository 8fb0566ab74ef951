# SPDX-License-Identifier: BSD-3-Clause
"""Holds every line of the layout and opcode tables to Linux's mlx5_ifc.h.

That header gives each bit a byte, so the C compiler's offsetof() and sizeof count bits.
"""

import re
import subprocess
from pathlib import Path

import pytest

COMMON = Path(__file__).resolve().parents[3] / "drivers/common"

# Our generic layouts, each with the commands that it stands for and their name for "object".
GENERIC = {
    "cmd_in": {"dealloc_pd_in": "pd", "dealloc_uar_in": "uar", "destroy_mkey_in": "mkey_index",
               "destroy_cq_in": "cqn", "destroy_qp_in": "qpn", "qp_2rst_in": "qpn"},
    "cmd_out": {"alloc_pd_out": "pd", "alloc_uar_out": "uar", "create_mkey_out": "mkey_index",
                "create_cq_out": "cqn", "create_qp_out": "qpn"},
}
SHARED = {"init2rtr_qp_in": ["rst2init_qp_in", "init2init_qp_in", "rtr2rts_qp_in",
                             "rts2rts_qp_in"]}
# What the header takes from the rest of the kernel.
PRELUDE = """
typedef unsigned char u8;
typedef unsigned long long __be64;
#define BIT(n) (1ul << (n))
#define BIT_ULL(n) (1ull << (n))
#define DECLARE_FLEX_ARRAY(type, name) type name[0]
"""


@pytest.fixture(scope="module")
def header():
    found = Path("/usr/src").glob("linux-headers-*-common/include/linux/mlx5/mlx5_ifc.h")
    newest = max(found, key=lambda path: [int(n) for n in re.findall(r"\d+", str(path))],
                 default=None)
    if newest is None:
        pytest.skip("needs Debian's linux-headers-*-common package")
    return newest


def rows(macro, table):
    return [re.split(r",\s*", row) for row in re.findall(rf"^{macro}\((.*?)\)", table, re.M)]


def linux_names(layout, field=None):
    if layout in GENERIC:
        return [(name, number if field == "object" else field)
                for name, number in GENERIC[layout].items()]
    return [(name, field) for name in [layout, *SHARED.get(layout, [])]]


def claims(table):
    for name, opcode in rows("COMMAND", table):
        yield f"MLX5_CMD_OP_{name} == {opcode}"
    for layout, size in rows("LAYOUT", table):
        for name, _ in linux_names(layout):
            yield f"sizeof(struct mlx5_ifc_{name}_bits) == 8 * {size}"
    for layout, ours, offset, bits in rows("FIELD", table):
        for name, field in linux_names(layout, ours):
            if (name, field) == ("dealloc_uar_in", "uid"):
                continue  # reserved there in older kernels
            struct = f"struct mlx5_ifc_{name}_bits"
            yield f"__builtin_offsetof({struct}, {field}) == {offset}"
            if bits != "0":  # a list that runs on past the layout
                yield f"sizeof((({struct} *)0)->{field}) == {bits}"


def disagreements(header, table):
    source = f'{PRELUDE}#include "{header}"\n'
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims(table))
    result = subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input=source, text=True,
                            capture_output=True, timeout=120)
    errors = [line for line in result.stderr.splitlines() if "error" in line]
    assert bool(errors) == (result.returncode != 0)
    return errors


@pytest.mark.parametrize("path", [*sorted(COMMON.glob("layout_*.def")), COMMON / "opcodes.def"],
                         ids=lambda path: path.name)
def test_table_matches_linux(header, path):
    table = path.read_text()
    assert len(list(claims(table))) >= len(re.findall(r"^\s*[A-Z]+\(", table, re.M)) > 0
    assert disagreements(header, table) == []


@pytest.mark.parametrize("line", ["FIELD(qpc, pd, 0x29, 24)", "FIELD(qpc, pd, 0x28, 23)",
                                  "FIELD(qpc, nothing, 0x28, 24)", "LAYOUT(qpc, 0xe0)",
                                  "COMMAND(CREATE_QP, 0x501)"])
def test_a_wrong_line_is_caught(header, line):
    assert disagreements(header, "FIELD(qpc, pd, 0x28, 24)") == []
    assert disagreements(header, line) != []
