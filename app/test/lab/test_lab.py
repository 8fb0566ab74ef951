# SPDX-License-Identifier: BSD-3-Clause
"""The lab itself: a judge that lost a status or an output would pass anything."""

import subprocess

from lab.root import LAB


def lab_run(*arguments):
    return subprocess.run([LAB / "run", *arguments], capture_output=True, text=True, timeout=900)


def test_run_returns_the_output_and_status_and_keeps_disk_writes(tmp_path):
    disk = tmp_path / "a disk, with a comma"
    disk.write_bytes(bytes(1 << 20))
    result = lab_run("--disk", disk, "--nic", "virtio", "--host",
                     "ip address add 192.0.2.1/24 dev tap0", "-c", """
        ip address add 192.0.2.2/24 dev eth0; ip link set eth0 up
        ping -c 1 -w 60 192.0.2.1 >/dev/null && echo "pinged" >&2
        echo written >/dev/vda
        exit 42""")
    assert (result.returncode, result.stdout) == (42, "pinged\n"), result.stderr
    assert disk.read_bytes().startswith(b"written\n")


def test_run_gives_up_at_the_deadline():
    result = lab_run("--timeout", "1", "-c", "sleep 1000")
    assert result.returncode == 124
    assert "the deadline passed" in result.stderr
