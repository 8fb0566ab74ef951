# SPDX-License-Identifier: BSD-3-Clause
"""What the checks in this folder share."""

import re
import sys
from pathlib import Path
from typing import Iterable, Optional


def without_comments(path: Path) -> str:
    return re.sub(r"/\*.*?\*/|^\s*#[^\n]*", "", path.read_text(), flags=re.S | re.M)


def declared(headers: Path) -> set[str]:
    """A prototype starts at the margin and ends in a semicolon; an inline function has a body."""
    prototype = re.compile(r"^(?!static|typedef)\w[^;{}()]*?(\w+)\([^;{]*\);", re.M)
    return {name for header in headers.glob("*.h")
            for name in prototype.findall(without_comments(header))}


def conclude(problems: Iterable[str], stamp: Optional[Path] = None) -> int:
    """Prints the problems, or else touches the stamp. Returns the exit status."""
    text = "\n".join(problems)
    if text:
        print(text, file=sys.stderr)
    elif stamp:
        stamp.touch()
    return 1 if text else 0
