#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails if the single-threaded post and poll paths can lock or enter the kernel.

It disassembles every function whose name has the prefix, and all that they call or jump to
directly. A call through a pointer goes to the bus, and so to the device, or to a mempool's
driver, or to the check for events that an empty poll makes, and is not followed.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from checking import conclude

FORBIDDEN = {
    "an atomic instruction": re.compile(
        r"\block\b|^xchg\w*\s.*[(:]"  # x86: xchg with memory locks by itself
        r"|^(lda?x[rp]|stl?x[rp]|cas|swp|(ld|st)(add|clr|eor|set))"),  # Arm
    "a system call": re.compile(r"^(syscall|sysenter|int\s|svc\b)"),
}
BRANCH = re.compile(r"^((bnd|notrack|addr32)\s+)?(call|j|bl?\b|b\.|[ct]bn?z)")
TARGET = re.compile(r"\b([0-9a-f]+) <([^>+]+)(\+0x[0-9a-f]+)?>")
# Any other function outside the library might lock, for all that can be seen from here.
HARMLESS = re.compile(r"(__)?mem(cpy|move|set)(_chk)?$|__stack_chk_fail$|__(a|ub|t)san_"
                      r"|__tls_get_addr$|__rte_panic$")  # a mempool's cache, and its assertions


@dataclass
class Function:
    name: str
    instructions: list[str] = field(default_factory=list)


def disassemble(objdump: str, binary: Path) -> dict[int, Function]:
    """By address, since static functions may share a name."""
    listing = subprocess.run([objdump, "-d", "--no-show-raw-insn", binary], check=True,
                             capture_output=True, text=True).stdout
    functions: dict[int, Function] = {}
    current = Function("")
    for line in listing.splitlines():
        if label := re.fullmatch(r"([0-9a-f]+) <(.+)>:", line):
            current = functions[int(label[1], 16)] = Function(label[2])
        elif instruction := re.match(r"\s*[0-9a-f]+:\t(.+)", line):
            current.instructions.append(instruction[1].strip())
    return functions


def findings(functions: dict[int, Function], roots: list[int], allowed: list[str]) -> Iterator[str]:
    paths = {address: functions[address].name for address in roots}
    waiting = list(roots)
    while waiting:
        address = waiting.pop()
        path = paths[address]
        for instruction in functions[address].instructions:
            for kind, pattern in FORBIDDEN.items():
                if pattern.search(re.split(r"[<#]", instruction)[0]):
                    yield f"{path} has {kind}: {instruction}"
            target = TARGET.search(instruction) if BRANCH.match(instruction) else None
            if target is None:
                continue
            start = int(target[1], 16) - int(target[3] or "0", 16)
            name, outside, _ = target[2].partition("@")
            if name.partition(".")[0] in allowed:
                continue
            if outside and not HARMLESS.match(name):
                yield f"{path} calls {name}, which may lock or enter the kernel"
            elif not outside and start in functions and start not in paths:
                paths[start] = f"{path} -> {name}"
                waiting.append(start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("prefix")
    parser.add_argument("required", nargs="+", help="what must be found after the prefix")
    parser.add_argument("--allow", action="append", default=[], help="a function that may lock")
    parser.add_argument("--objdump", default="objdump")
    parser.add_argument("--stamp", type=Path, help="a file to touch on success")
    args = parser.parse_args()

    functions = disassemble(args.objdump, args.binary)
    roots = [address for address, function in functions.items()
             if function.name.startswith(args.prefix)]
    # The compiler names a function's clones NAME.isra.0 and the like.
    found = {functions[address].name.partition(".")[0] for address in roots}
    problems = [f"{args.prefix}{name} is not in {args.binary}, so it cannot be checked"
                for name in args.required if args.prefix + name not in found]
    problems += findings(functions, roots, args.allow)
    return conclude(problems, args.stamp)


if __name__ == "__main__":
    sys.exit(main())
