# SPDX-License-Identifier: BSD-3-Clause
"""The files that trace=FILE and device_trace=FILE write."""

import re
from dataclasses import dataclass
from pathlib import Path

LINE = re.compile(r"(\w+) in=((?:[0-9a-f]{2}){8,}) out=((?:[0-9a-f]{2})*) status=(\w+)")


class TraceError(Exception):
    """An input cannot be used. The text says which, and why."""


@dataclass(frozen=True)
class Command:
    name: str
    input: bytes
    output: bytes
    succeeded: bool


def read_trace(path: Path) -> list[Command]:
    commands = []
    for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
        match = LINE.fullmatch(line)
        if match is None:
            raise TraceError(f"{path}:{number}: this is not a line of a command trace")
        commands.append(Command(match[1], bytes.fromhex(match[2]), bytes.fromhex(match[3]),
                                match[4] == "0x00"))
    return commands


def bits(message: bytes, offset: int, width: int) -> int:
    """A field, counted from the top of the first byte. What lies past the end reads as zero."""
    first, end = offset // 8, (offset + width + 7) // 8
    value = int.from_bytes(message[first:end].ljust(end - first, b"\0"), "big")
    return value >> (end * 8 - offset - width) & ((1 << width) - 1)
