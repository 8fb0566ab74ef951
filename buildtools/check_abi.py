#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails unless the headers have just the prototypes, layouts and constants that are on record.

The compiler describes them in its debugging information, and the record has a line for each.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

from elftools.elf.elffile import ELFFile

from checking import conclude, declared

KEYWORDS = {"DW_TAG_structure_type": "struct ", "DW_TAG_enumeration_type": "enum "}
RECORDED_POINTER_BYTES = 8
SKIPPED = 77


def value(entry: Any, name: str, default: Any = None) -> Any:
    attribute = entry.attributes.get("DW_AT_" + name)
    if attribute is None:
        return default
    return attribute.value.decode() if isinstance(attribute.value, bytes) else attribute.value


def type_of(entry: Any) -> Any:
    return entry.get_DIE_from_attribute("DW_AT_type") if value(entry, "type") else None


def elements(array: Any) -> int:
    bounds = next(array.iter_children())
    return int(value(bounds, "count") or value(bounds, "upper_bound") + 1)


def size_of(kind: Any) -> int:
    if kind.tag == "DW_TAG_array_type":
        return elements(kind) * size_of(type_of(kind))
    if kind.tag == "DW_TAG_pointer_type":
        return RECORDED_POINTER_BYTES
    return int(value(kind, "byte_size") or size_of(type_of(kind)))


def spell(kind: Any) -> str:
    if kind is None:
        return "void"
    if value(kind, "name"):
        return KEYWORDS.get(kind.tag, "") + str(value(kind, "name"))
    inner = spell(type_of(kind))
    if kind.tag == "DW_TAG_array_type":
        return f"{inner}[{elements(kind)}]"
    if kind.tag == "DW_TAG_subroutine_type":
        return f"{inner} ({', '.join(spell(type_of(each)) for each in kind.iter_children())})"
    return inner + {"DW_TAG_pointer_type": " *", "DW_TAG_const_type": " const"}[kind.tag]


def fields(structure: Any, base: int = 0) -> Iterator[tuple[int, str, Any]]:
    for member in structure.iter_children():
        if member.tag != "DW_TAG_member":
            continue
        offset = base + value(member, "data_member_location", 0)
        if value(member, "name"):
            yield offset, value(member, "name"), type_of(member)
        else:
            yield from fields(type_of(member), offset)


def describe_structure(structure: Any, grows: bool) -> Iterator[str]:
    """Reserved fields are left out, so that they can be given a meaning."""
    name = spell(structure)
    padding = set(range(size_of(structure)))
    for offset, field, kind in fields(structure):
        padding -= set(range(offset, offset + size_of(kind)))
        if not field.startswith("reserved"):
            yield f"{name}: {offset:3} {spell(kind)} {field}"
    if not grows:
        yield f"{name}: size {size_of(structure)}"
    elif padding:
        sys.exit(f"{name} has padding at {min(padding)}, which callers need not zero and so no "
                 "later field could use: name it reserved")


def describe_types(entries: list[Any]) -> Iterator[str]:
    prototypes = [f"{value(entry, 'name').removeprefix('to_')}: {spell(type_of(type_of(entry)))}"
                  for entry in entries if entry.tag == "DW_TAG_variable"]
    yield from prototypes
    sized = " ".join(line for line in prototypes if "_sized:" in line)
    growing = re.findall(r"struct (\w+)(?: const)? \*, size_t", sized)
    for entry in entries:
        name = value(entry, "name", "")
        if not name.startswith("sluice_") or value(entry, "declaration"):
            continue
        if entry.tag == "DW_TAG_structure_type":
            yield from describe_structure(entry, name in growing)
        elif entry.tag == "DW_TAG_enumeration_type":
            yield from (f"{value(each, 'name')} = {value(each, 'const_value')}"
                        for each in entry.iter_children())


def describe(compiler: list[str], header: Path) -> set[str]:
    source = f'#include "{header.name}"\n' + "".join(
        f"__typeof__({name}) *to_{name};\n" for name in declared(header.parent))

    def run(*options: str) -> str:
        return subprocess.run([*compiler, f"-I{header.parent}", *options, "-xc", "-"], check=True,
                              input=source, stdout=subprocess.PIPE, text=True).stdout

    macros = run("-E", "-dM")
    if f"__SIZEOF_POINTER__ {RECORDED_POINTER_BYTES}" not in macros:
        print("the record is of 64-bit machines")
        sys.exit(SKIPPED)
    with tempfile.NamedTemporaryFile() as output:
        run("-gdwarf-4", "-fno-eliminate-unused-debug-types", "-shared", "-nostdlib", "-o",
            output.name)
        with open(output.name, "rb") as file:
            unit = next(ELFFile(file).get_dwarf_info().iter_CUs())
            lines = set(describe_types(list(unit.get_top_DIE().iter_children())))
    return lines | {f"{name} = {text}"
                    for name, text in re.findall(r"^#define (SLUICE_\w+) (\S.*)", macros, re.M)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("header", type=Path, help="the one that includes the rest")
    parser.add_argument("record", type=Path)
    parser.add_argument("compiler", nargs="*", default=["cc"])
    parser.add_argument("--add", action="store_true", help="record what is new")
    args = parser.parse_args()

    present = describe(args.compiler, args.header)
    recorded = set(args.record.read_text().splitlines())
    if args.add:
        recorded |= present
        args.record.write_text("".join(line + "\n" for line in sorted(recorded)))
    problems = [f"released, and must not change: {line}" for line in sorted(recorded - present)]
    problems += [f"not on record: {line}" for line in sorted(present - recorded)]
    if present > recorded:
        problems.append(f"To record it: {sys.executable} {sys.argv[0]} {args.header} "
                        f"{args.record} --add")
    return conclude(problems)


if __name__ == "__main__":
    sys.exit(main())
