#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails unless the library exports exactly what the headers declare."""

import argparse
import sys
from pathlib import Path
from typing import Iterator

from elftools.elf.elffile import ELFFile

from checking import conclude, declared


def exported(library: Path) -> set[str]:
    """Version names are absolute symbols, and are left out."""
    with library.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        return {symbol.name for symbol in table.iter_symbols()
                if symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")
                and symbol["st_info"]["bind"] != "STB_LOCAL"}


def differences(sets: dict[str, set[str]]) -> Iterator[str]:
    for name in sorted(set().union(*sets.values())):
        has = [place for place, names in sets.items() if name in names]
        lacks = [place for place in sets if place not in has]
        if lacks:
            yield f"{name} is in {' and '.join(has)}, but not in {' or '.join(lacks)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("headers", type=Path, help="the folder of public headers")
    parser.add_argument("--stamp", type=Path, help="a file to touch on success")
    args = parser.parse_args()

    problems = list(differences({"the library's exports": exported(args.library),
                                 "the headers": declared(args.headers)}))
    return conclude(problems, args.stamp)


if __name__ == "__main__":
    sys.exit(main())
