# SPDX-License-Identifier: BSD-3-Clause
"""tidy_commands.py BUILD: prints the build's compile_commands.json as clang-tidy should see it.

The precompiled header is left out, so that a file which leans on it for an include is caught.
clang-tidy checks a file once for each command, so only those that differ in their macros are kept.

DPDK's headers include every x86 intrinsic, which takes a second for each file. With __SCE__, clang
declares only those of the enabled instruction sets, which serves any file that asks for no others.
"""

import json
import re
import sys
from pathlib import Path

if __name__ == "__main__":
    kept: dict[tuple[str, ...], dict[str, str]] = {}
    for entry in json.loads((Path(sys.argv[1]) / "compile_commands.json").read_text()):
        entry["command"] = entry["command"].replace(" -include precompiled.h -fpch-deps -MD", "")
        if "intrin.h>" not in Path(entry["directory"], entry["file"]).read_text():
            entry["command"] += " -D__SCE__"
        macros = sorted(set(re.findall(r"-[DU]\S+", entry["command"])))
        kept.setdefault((entry["file"], *macros), entry)
    json.dump(list(kept.values()), sys.stdout)
