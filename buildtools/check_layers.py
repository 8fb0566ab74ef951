#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails if the code gets round its layers in a way that the compiler cannot see.

A layer's include path has only the layers below it. That holds as long as no include has a path
in it and no two headers share a name. This also refuses a cycle of includes, in which x.c and x.h
count as one, and a symbol that a layer takes from one that comes after it.
"""

import argparse
import graphlib
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator

from checking import conclude


def wrong_includes(folders: list[Path]) -> Iterator[str]:
    files = [path for folder in folders for path in sorted(folder.glob("*.[ch]"))]
    headers: dict[str, Path] = {}
    for path in files:
        if path.suffix == ".h" and headers.setdefault(path.name, path) != path:
            yield f"{path} has the name of {headers[path.name]}: rename one"

    uses: dict[Path, set[Path]] = {}
    for path in files:
        module = path.with_suffix("")
        for mark, name in re.findall(r'^\s*#\s*include\s*(["<])(.*?)[">]', path.read_text(), re.M):
            header = headers.get(name)
            if header is not None and header.with_suffix("") != module:
                uses.setdefault(module, set()).add(header.with_suffix(""))
            elif "/" in name and (mark == '"' or ".." in name or any(
                    (folder / name).exists() for folder in folders)):
                yield f"{path} includes {name}: give a bare name, of a header in a lower layer"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        yield "these include each other: " + " -> ".join(map(str, reversed(cycle.args[1])))


def symbols(nm: str, archive: Path, which: str) -> set[str]:
    return set(subprocess.run([nm, "--extern-only", "--just-symbols", which, archive], check=True,
                              capture_output=True, text=True).stdout.split())


def upward_uses(nm: str, archives: list[Path], allowed: list[str]) -> Iterator[str]:
    wanted: dict[str, Path] = {}
    for archive in archives:
        defined = symbols(nm, archive, "--defined-only")
        for name in sorted(defined.intersection(wanted).difference(allowed)):
            yield f"{wanted[name].name} uses {name} of {archive.name}, which is above it"
        wanted.update(dict.fromkeys(symbols(nm, archive, "--undefined-only") - defined, archive))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folders", type=Path, nargs="+", default=[])
    parser.add_argument("--archives", type=Path, nargs="+", default=[], help="lowest first")
    parser.add_argument("--allow", action="append", default=[], help="a symbol from above")
    parser.add_argument("--nm", default="nm")
    parser.add_argument("--stamp", type=Path, help="a file to touch on success")
    args = parser.parse_args()
    return conclude([*wrong_includes(args.folders),
                     *upward_uses(args.nm, args.archives, args.allow)], args.stamp)


if __name__ == "__main__":
    sys.exit(main())
