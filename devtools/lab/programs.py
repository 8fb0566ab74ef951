# SPDX-License-Identifier: BSD-3-Clause
"""Sluice's own programs: the two builds, and sluice-nic on the host."""

import functools
import os
import tempfile
from pathlib import Path
from typing import Sequence

from .network import Network
from .process import LabError, run
from .root import CHECKOUT, LAB, root


def host_program(name: str) -> Path:
    """A program of the host's build, such as "sluice-bench"."""
    path = CHECKOUT / os.environ.get("SLUICE_BUILD", "build") / "app" / name
    if not path.exists():
        raise LabError(f"{path} is missing: run meson setup build && ninja -C build")
    return path


@functools.cache
def build_for_guests() -> None:
    """Brings build-lab/ up to date. Call it before booting, as guests cache what they read."""
    root()
    run([LAB / "build"], timeout=1800)


def af_packet(interface: str) -> str:
    """The software HCA's port on a tap or a veth."""
    return f"net_af_packet_{interface},iface={interface}"


class SluiceNic:
    """sluice-nic, ready for a guest: give `socket` to Machine.vfio_user."""

    def __init__(self, network: Network, options: Sequence[str] = ()) -> None:
        # A socket's path must be short, which a test's own folder may not be.
        self._folder = tempfile.TemporaryDirectory(prefix="sluice-")
        self.socket = Path(self._folder.name) / "nic.sock"
        self.process = network.start([host_program("sluice-nic"), "--socket", self.socket,
                                      *options])
        self.process.expect("listening on")

    def close(self) -> None:
        """Raises unless it ends cleanly, which a crash or a sanitizer's report prevents."""
        self.process.stop()
        self._folder.cleanup()
        self.process.check()

    def __enter__(self) -> "SluiceNic":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
