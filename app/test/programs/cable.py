# SPDX-License-Identifier: BSD-3-Clause
"""A link for net_af_packet ports that leads nowhere else."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

import pytest

CLONE_NEWNET = 0x40000000


@contextmanager
def private_cable(one, other):
    """This thread, and what it starts, see only a new network namespace with a veth pair."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as home:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"a network namespace needs root: {os.strerror(ctypes.get_errno())}")
        try:
            for command in (f"add {one} type veth peer name {other}",
                            f"set {one} up", f"set {other} up"):
                subprocess.run(["ip", "link", *command.split()], check=True)
            yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0
