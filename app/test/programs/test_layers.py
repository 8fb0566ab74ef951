# SPDX-License-Identifier: BSD-3-Clause
"""The build keeps each layer to those below it."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from programs import BUILD
from test_buildtools import check


def preprocess(folder, header, tmp_path):
    """A file that includes this header, with the include path that the build gives the folder."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    target = f"lib{folder.replace('/', '_')}.a.p"
    entry = next(each for each in commands if Path(each["output"]).parent.name == target)
    options = [word for word in shlex.split(entry["command"])
               if word.startswith(("-I", "-isystem", "-D"))]
    (tmp_path / "new.c").write_text(f'#include "{header}"\n')
    return subprocess.run(["cc", "-MM", *options, tmp_path / "new.c"], cwd=entry["directory"],
                          capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("folder, allowed, refused", [
    ("drivers/soft/base", "log.h", "wire.h"),
    ("drivers/soft/wire", "hw_field.h", "table.h"),
    ("drivers/soft/link", "icrc.h", "mkey.h"),
    ("drivers/soft/link/local", "soft_link.h", "memif.h"),
    ("drivers/soft/memory", "table.h", "queue.h"),
    ("drivers/soft/queue", "mkey.h", "wire.h"),
    ("drivers/soft/ethernet", "queue.h", "roce.h"),
    ("drivers/soft/ethernet", "frame.h", "soft_link.h"),
    ("drivers/soft/roce", "queue.h", "ethernet.h"),
    ("drivers/soft/roce", "packet.h", "link_queue.h"),
    ("drivers/soft/engine", "soft_link.h", "firmware.h"),
    ("drivers/soft/firmware", "soft_link.h", "local.h"),
    ("drivers/soft/firmware", "hw_cmd.h", "hca_core.h"),
    ("drivers/bus/inproc", "soft_hca.h", "firmware.h"),
    ("drivers/hca/datapath", "hw_wqe.h", "hca_core.h"),
    ("drivers/hca/core", "bus.h", "soft_hca.h"),
    ("drivers/hca/ethernet", "hca_core.h", "hca_verbs.h"),
    ("lib/cm", "sluice_qp.h", "class.h"),
])
def test_a_wrong_include_does_not_compile(tmp_path, folder, allowed, refused):
    root = Path(__file__).resolve().parents[3]
    assert [*root.glob(f"drivers/**/{refused}"), *root.glob(f"lib/**/{refused}")], "renamed"
    good = preprocess(folder, allowed, tmp_path)
    assert good.returncode == 0, good.stderr
    bad = preprocess(folder, refused, tmp_path)
    assert bad.returncode != 0 and f"{refused}: No such file" in bad.stderr


@pytest.mark.parametrize("files, words", [
    ({"high/b.c": '#include "a.h"\n#include <sys/mman.h>'}, None),
    ({"low/a.c": '#include "../high/b.h"'}, "give a bare name"),
    ({"low/a.c": "#include <../high/b.h>"}, "give a bare name"),
    ({"high/a.h": ""}, "rename one"),
    ({"low/a.c": '#include "c.h"', "low/c.h": '#include "a.h"'}, "include each other"),
])
def test_no_include_gets_round_the_layers(tmp_path, files, words):
    for name, text in {"low/a.h": "", "high/b.h": '#include "a.h"', **files}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    result = check("check_layers.py", "--folders", tmp_path / "low", tmp_path / "high")
    assert (result.returncode == 0) == (words is None)
    assert (words or "") in result.stderr


def test_a_call_upward_is_refused(tmp_path):
    for name, source in {"callee": "void f(void) {}",
                         "caller": "void f(void); void g(void) { f(); }"}.items():
        subprocess.run(["cc", "-xc", "-c", "-o", tmp_path / name, "-"], input=source, text=True,
                       check=True, timeout=60)
    callee, caller = tmp_path / "callee", tmp_path / "caller"
    assert check("check_layers.py", "--archives", callee, caller).returncode == 0
    upward = check("check_layers.py", "--archives", caller, callee)
    assert upward.returncode == 1 and "caller uses f of callee" in upward.stderr
    assert check("check_layers.py", "--archives", caller, callee, "--allow", "f").returncode == 0
