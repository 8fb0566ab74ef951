# SPDX-License-Identifier: BSD-3-Clause
"""The list of known differences. Its first lines give its format."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Optional

from .compare import Difference
from .trace import TraceError

KNOWN_DIFFERENCES = Path(__file__).with_name("differences.txt")


def allows(pattern: str, value: int) -> bool:
    return pattern == "*" or (value != 0 if pattern == "+" else pattern in (hex(value), str(value)))


class Reasons:
    def __init__(self, path: Path) -> None:
        self._entries: list[tuple[list[str], str]] = []
        for paragraph in path.read_text().split("\n\n"):
            lines = [line for line in paragraph.splitlines() if not line.startswith("#")]
            reason = " ".join(line.strip() for line in lines if line.startswith(" "))
            for words in (line.split() for line in lines if not line.startswith(" ")):
                if len(words) != 4 or not reason:
                    raise TraceError(f"{path}: \"{' '.join(words)}\" needs a command, a field, two "
                                     "values, and an indented reason in its paragraph")
                self._entries.append((words, reason))

    def explain(self, difference: Difference) -> Optional[str]:
        for (kinds, fields, sluice, linux), reason in self._entries:
            if (any(fnmatchcase(difference.kind, kind) for kind in kinds.split(","))
                    and any(fnmatchcase(difference.field, field) for field in fields.split(","))
                    and allows(sluice, difference.sluice) and allows(linux, difference.linux)):
                return reason
        return None
