# SPDX-License-Identifier: BSD-3-Clause
import hashlib
import os
import random
import resource
import signal

import pytest

from programs import BUILD, ROOT, children, finish, run, started, wait_until

COPY = BUILD / "examples/file_copy"


def test_pingpong():
    done = run(BUILD / "examples/pingpong")
    assert done.returncode == 0 and "10000 round trips, and the ball was hit 20000" in done.stdout


DEVICES = ["soft", "soft,profile=connectx", "soft,loss=1%,reorder=2%,duplicate=2%"]


@pytest.mark.parametrize("device", DEVICES)
def test_one_dc_initiator_reaches_every_target(device):
    done = run(BUILD / "examples/dc", device)
    assert done.returncode == 0, done.stderr
    assert "100 of 100 targets got their own message, and the counter is 100\n" in done.stdout


@pytest.mark.parametrize("device", DEVICES[:2])
def test_fast_registration_grants_pages_for_one_request(device):
    done = run(BUILD / "examples/fast_registration", device)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "1000 blocks of 65536 bytes arrived whole",
        "the last key again: remote access error: a bad rkey, range or right"]


@pytest.mark.parametrize("profile, spreader", [("full", "device"), ("connectx", "library")])
def test_qp_groups_spreads_within_30_percent(profile, spreader):
    done = run(BUILD / "examples/qp_groups", f"soft,shares=9,profile={profile}")
    assert done.returncode == 0, done.stderr
    heading, counts = done.stdout.splitlines()[0].split(":")
    flows = [int(count) for count in counts.split()]
    assert heading.endswith(spreader) and len(flows) == 8 and sum(flows) == 1000
    assert all(abs(count - 125) <= 0.3 * 125 for count in flows)


@pytest.mark.parametrize("size", [0, 1, 1 << 20, (20 << 20) + 4097])
def test_copy_is_exact(tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "from").write_bytes(data)
    (tmp_path / "to").write_bytes(b"an older and different file")
    done = run(COPY, "from", "to", cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.startswith(f"{size} bytes"), done.stderr
    assert (tmp_path / "to").read_bytes() == data
    assert sorted(os.listdir(tmp_path)) == ["from", "to"]


def test_copy_onto_itself_loses_nothing(tmp_path):
    (tmp_path / "file").write_text("precious")
    assert run(COPY, "file", "file", cwd=tmp_path).returncode == 0
    assert (tmp_path / "file").read_text() == "precious"


@pytest.mark.parametrize("arguments, reason", [
    ("from", "usage"), ("absent to", "cannot read absent"), (". to", "not a regular file"),
    ("from .", "not a regular file"), ("from absent/to", "cannot create absent/to"),
    ("/proc/version to", "longer than its size says")])
def test_bad_copy_leaves_nothing(tmp_path, arguments, reason):
    (tmp_path / "from").write_text("data")
    done = run(COPY, *arguments.split(), cwd=tmp_path)
    assert done.returncode in (1, 2) and reason in done.stderr
    assert os.listdir(tmp_path) == ["from"]


def test_copy_with_no_room_keeps_the_old_file(tmp_path):
    (tmp_path / "from").write_bytes(bytes(1 << 20))
    (tmp_path / "to").write_text("old")
    done = run(COPY, "from", "to", cwd=tmp_path,
               preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert done.returncode == 1 and "cannot make room" in done.stderr
    assert (tmp_path / "to").read_text() == "old" and len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("victim", ["sender", "receiver"])
def test_killed_copy_leaves_no_file(tmp_path, victim):
    with open(tmp_path / "from", "wb") as source:
        source.truncate(256 << 20)
    with started(COPY, "from", "to", cwd=tmp_path) as sender:
        [receiver] = wait_until(lambda: children(sender.pid))
        os.kill(sender.pid if victim == "sender" else receiver, signal.SIGKILL)
        assert finish(sender).returncode != 0
    assert os.listdir(tmp_path) == ["from"]


def test_the_demo_shows_equal_checksums_and_its_figures(tmp_path):
    data = random.Random(1).randbytes(1 << 20)
    (tmp_path / "file").write_bytes(data)
    done = run(ROOT / "devtools/demo.sh", tmp_path / "file")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(hashlib.sha256(data).hexdigest()) == 2
    assert done.stdout.count("Gb/s retransmits") == 2 and "p50 us" in done.stdout
