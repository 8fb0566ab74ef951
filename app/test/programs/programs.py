# SPDX-License-Identifier: BSD-3-Clause
"""Running the programs under test."""

import functools
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("SLUICE_BUILD", ROOT / "build")).resolve()
BENCH = BUILD / "app/sluice-bench"
INFO = BUILD / "app/sluice-info"
DEADLINE = 60


@contextmanager
def started(*command, **options):
    """In a process group of its own, all of which ends with the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in command], text=True, start_new_session=True,
                          stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def finish(process):
    stdout, stderr = process.communicate(timeout=DEADLINE)
    assert "Sanitizer" not in (stderr or "") and "runtime error" not in (stderr or ""), stderr
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(*command, **options):
    with started(*command, **options) as process:
        return finish(process)


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def pair(arguments, *more):
    """The one result of a sluice-bench --pair that must succeed."""
    [result] = json_lines(run(BENCH, *arguments.split(), *more, "--pair", "--json"))
    assert result["errors"] == 0 and result["messages"] > 0
    return result


@functools.cache
def has_disk():
    """Whether files in /var/tmp can persist. Only Sluice can tell what is under an overlay."""
    kind = run("stat", "--file-system", "--format=%T", "/var/tmp").stdout.strip()
    if kind == "overlayfs":
        return run(BENCH, *"flush_lat --flush persistence --pair --count 1".split()).returncode == 0
    return kind != "tmpfs"


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
