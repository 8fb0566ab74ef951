# SPDX-License-Identifier: BSD-3-Clause
"""The replicated log example, with both ends on this machine."""

import os
import select
import signal
import subprocess
from contextlib import contextmanager

import pytest

from programs import BUILD, DEADLINE, finish, run, started

LOG = BUILD / "examples/replicated_log"
HEADER_BYTES = 4096


def device(folder, role, more=""):
    return f"soft,memif={folder}/link,role={role},ip=192.0.2.{1 + (role == 'server')}/24{more}"


@contextmanager
def replica(folder, records):
    with started(LOG, "serve", device(folder, "server"), folder / "log") as process:
        assert select.select([process.stdout], [], [], DEADLINE)[0]
        assert process.stdout.readline() == f"serving {records} records\n"
        yield
        process.send_signal(signal.SIGTERM)
        assert finish(process).returncode == 0


def append(folder, text, more=""):
    return subprocess.run([LOG, "append", device(folder, "client", more), "192.0.2.2"], input=text,
                          capture_output=True, text=True, timeout=DEADLINE)


def test_records_outlast_both_programs_and_damage_is_found(disk_folder):
    first, second = "one\n\n" + "x" * 65535 + "\n", "four\nwithout an end"
    with replica(disk_folder, 0):
        assert append(disk_folder, first).stdout == "committed 1\ncommitted 2\ncommitted 3\n"
        assert "served already" in run(LOG, "serve", "soft", disk_folder / "log").stderr
    with replica(disk_folder, 3):
        done = append(disk_folder, second, ",loss=0.1")
        assert (done.returncode, done.stdout) == (0, "committed 4\ncommitted 5\n"), done.stderr
    done = run(LOG, "read", disk_folder / "log")
    assert (done.returncode, done.stdout) == (0, first + second)

    with open(disk_folder / "log", "r+b") as log:
        log.seek(HEADER_BYTES + 1000)
        log.write(b"y")
    done = run(LOG, "read", disk_folder / "log")
    assert (done.returncode, done.stdout) == (1, "one\n\n") and "after 2 good" in done.stderr


@pytest.mark.parametrize("more, reason", [("", "the log is full"),
                                          (",profile=connectx", "cannot send a FLUSH")])
def test_an_append_that_cannot_be_safe_is_refused(disk_folder, more, reason):
    (disk_folder / "log").write_bytes(b"Sluice1".ljust(HEADER_BYTES + 11, b"\0"))
    with replica(disk_folder, 0):
        done = append(disk_folder, "one\n", more)
    assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr


@pytest.mark.parametrize("arguments, reason", [
    ("", "usage"), ("read absent", "cannot open absent"), ("read notes", "notes is not a log"),
    ("serve soft notes", "notes is not a log"), ("serve soft absent/log", "cannot open")])
def test_bad_input_changes_nothing(tmp_path, arguments, reason):
    (tmp_path / "notes").write_text("precious" * 1000)
    done = run(LOG, *arguments.split(), cwd=tmp_path)
    assert done.returncode in (1, 2) and reason in done.stderr
    assert os.listdir(tmp_path) == ["notes"]
    assert (tmp_path / "notes").read_text() == "precious" * 1000
