# SPDX-License-Identifier: BSD-3-Clause
"""Holds the constants and structures of the programming interface to other drivers' headers.

constants.txt pairs the names. Those headers need their own trees to compile, so the definitions
that are wanted are cut out of them.
"""

import functools
import re
import subprocess
from pathlib import Path

import pytest

from programs import ROOT

COMMON = ROOT / "drivers/common"
HEADERS = [COMMON / f"hw_{name}.h" for name in ("cmd", "cqe", "eqe", "ethernet", "regs", "wqe")]
THEIR_NAME = r"\b(?:MLX5|CQE|HCA)_\w+|\b(?:struct|union) \w+"
PRELUDE = """
#include <linux/types.h>
typedef __u8 u8; typedef __u16 u16; typedef __u32 u32; typedef __u64 u64;
#define __packed __attribute__((packed))
#define struct_group(name, ...) __VA_ARGS__
#define DECLARE_FLEX_ARRAY(type, name) type name[0]
#define GENMASK(high, low) ((2u << (high)) - (1u << (low)))
#define BIT(n) (1ul << (n))
#define cpu_to_be32(value) (value)
#define MASK_OF(type, bit) (1ull << (sizeof(type) - 1 - offsetof(type, bit)))
"""


def output_of(*command):
    return subprocess.run(command, text=True, capture_output=True, timeout=120).stdout.strip()


def without_comments(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S).replace("\\\n", " ")


def files_of(source):
    if source == "rdma-core":
        return [Path("/usr/include/infiniband/mlx5dv.h")]
    if source == "dpdk":
        sdk = output_of(ROOT / "devtools/sdk.sh", "--where",
                        output_of("pkg-config", "--modversion", "libdpdk"))
        return [Path(sdk or "/nonexistent") / "mlx5_prm.h"]
    folder = max(Path("/usr/src").glob("linux-headers-*-common/include/linux/mlx5"),
                 key=lambda path: [int(n) for n in re.findall(r"\d+", str(path))],
                 default=Path("/nonexistent"))
    return [folder / f"{name}.h"
            for name in ("mlx5_ifc", "device", "driver", "qp", "cq", "doorbell", "vport")]


@functools.cache
def definitions(source):
    """The text that defines each macro, enumerator and structure of a source."""
    found = {}
    for path in files_of(source):
        if not path.exists():
            pytest.skip(f"needs {path.name} of {source}, which devtools/setup.sh test installs")
        text = without_comments(path)
        for match in re.finditer(r"^#define\s+(\w+).*", text, re.M):
            found[match[1]] = match[0]
        for match in re.finditer(r"^(enum|struct|union)([^\n;{(]*)\{(.*?)^\}[^;]*;", text,
                                 re.M | re.S):
            names = (re.findall(r"^\s*(\w+)", match[3], re.M) if match[1] == "enum"
                     else [f"{match[1]} {match[2].split()[-1]}"])
            found.update(dict.fromkeys(names, re.sub(r"\w*packed_(begin|end)", "", match[0])))
    return found


def cut_out(known, text, pieces):
    """Appends what the text needs, each piece after those that it needs itself."""
    for name in re.findall(THEIR_NAME, text):
        piece = known.get(name)
        if piece is not None and piece not in pieces:
            pieces[piece] = None
            cut_out(known, piece, pieces)
            pieces[piece] = pieces.pop(piece)
    return pieces


def our_constants():
    text = "".join(without_comments(path) for path in HEADERS)
    enumerators = re.findall(r"enum[^;{(]*\{([^}]*)\}", text)
    return {*re.findall(r"^#define (HW_\w+) ", text, re.M),
            *re.findall(r"(?:^|,)\s*(HW_\w+)", ",".join(enumerators))}


def pairs():
    """A line with a * stands for the constants that have no line before it."""
    found = []
    for line in Path(__file__).with_name("constants.txt").read_text().splitlines():
        ours, _, theirs = line.partition(" ")
        if ours.endswith("*"):
            found += [(name, theirs.replace("*", name.removeprefix(ours[:-1])))
                      for name in sorted(our_constants() - {name for name, _ in found})
                      if name.startswith(ours[:-1])]
        elif line and not line.startswith("#"):
            found.append((ours, theirs))
    return found


def claim_of(ours, theirs):
    if "." not in ours:
        return f"(uint32_t)({ours}) == (uint32_t)({theirs})"
    (one, member), (other, its) = ours.split(".", 1), theirs.split(".", 1)
    return (f"offsetof(struct {one}, {member}) == offsetof(struct {other}, {its}) && "
            f"sizeof(((struct {one} *)0)->{member}) == sizeof(((struct {other} *)0)->{its})")


def covers(source, ours, theirs):
    """Each source names the members of a structure in its own way, and Linux's names are used."""
    if "." in ours:
        name = f"struct {theirs.split('.')[0]}"
        return name in definitions(source) and (source == "linux"
                                                or name not in definitions("linux"))
    names = re.findall(THEIR_NAME, theirs)
    return (not theirs.startswith("-") and bool(names)
            and all(name in definitions(source) for name in names)
            and (source == "linux" or "struct" not in theirs))


def disagreements(source, wanted):
    claims = [claim_of(*pair) for pair in wanted]
    text = "\n".join([*(f'#include "{path}"' for path in HEADERS), PRELUDE,
                      *cut_out(definitions(source), "\n".join(claims), {}),
                      *(f'_Static_assert({claim}, "{claim}");' for claim in claims)])
    result = subprocess.run(["cc", "-fsyntax-only", "-xc", "-",
                             *output_of("pkg-config", "--cflags", "libdpdk").split()],
                            input=text, text=True, capture_output=True, timeout=120)
    errors = [line for line in result.stderr.splitlines() if "error" in line]
    assert bool(errors) == (result.returncode != 0)
    return errors


SOURCES = {"linux": 300, "dpdk": 30, "rdma-core": 40}  # and at least how many lines each covers


@pytest.mark.parametrize("source", SOURCES)
def test_constants_match(source):
    covered = [pair for pair in pairs() if covers(source, *pair)]
    assert len(covered) >= SOURCES[source]
    assert disagreements(source, covered) == []


def test_every_constant_has_a_line():
    assert {ours for ours, _ in pairs() if "." not in ours} == our_constants()


def test_every_line_is_checked_or_says_why_not():
    assert [pair for pair in pairs() if not pair[1].startswith("- ")
            and not any(covers(source, *pair) for source in SOURCES)] == []


def test_wrong_lines_are_caught():
    wrong = [("HW_ROCE_L3_IPV4", "MLX5_ROCE_L3_TYPE_IPV4_CAP"),
             ("hw_cqe.vlan", "mlx5_cqe64.check_sum")]
    assert len(disagreements("linux", wrong)) == len(wrong)
