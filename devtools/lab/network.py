# SPDX-License-Identifier: BSD-3-Clause
"""A network namespace with no way out, and the links inside it."""

import ctypes
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from .process import Command, LabError, Process, run


class Network:
    """It has no name in the file system, so it vanishes with its last process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._started: list[Process] = []
        with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read -r _"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as maker:
            if maker.stdout is None or not maker.stdout.readline():
                raise LabError("cannot make a network namespace: the lab needs root")
            self._namespace = os.open(f"/proc/{maker.pid}/ns/net", os.O_RDONLY)
        self.ip("link set lo up")

    def wrap(self, command: Command) -> Command:
        """The same command, run in the namespace."""
        return ["nsenter", f"--net=/proc/{os.getpid()}/fd/{self._namespace}", *command]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """This thread is in the namespace meanwhile, and the sockets that it makes stay there."""
        libc = ctypes.CDLL(None)
        with open("/proc/thread-self/ns/net") as home:
            if libc.setns(self._namespace, 0) != 0:
                raise LabError("cannot enter the network namespace")
            try:
                yield
            finally:
                if libc.setns(home.fileno(), 0) != 0:
                    raise LabError("cannot leave the network namespace")

    def run(self, command: Command) -> str:
        return run(self.wrap(command))

    def start(self, command: Command) -> Process:
        """Starts a program in the namespace. It ends, at the latest, when the namespace closes."""
        log = self._folder / f"{len(self._started)}-{Path(command[0]).name}.log"
        self._started.append(Process(self.wrap(command), log))
        return self._started[-1]

    def ip(self, arguments: str) -> str:
        return self.run(["ip", *arguments.split()])

    def tap(self, name: str, address: Optional[str] = None, mtu: int = 1500) -> str:
        """A tap for a guest's NIC. With an ADDRESS/PREFIX, the host's own stack answers on it."""
        self.ip(f"tuntap add {name} mode tap")
        return self._bring_up(name, address, mtu)

    def veth(self, one: str, other: str, mtu: int = 1500) -> None:
        """A cable, for net_af_packet ports."""
        self.ip(f"link add {one} type veth peer name {other}")
        self._bring_up(one, None, mtu)
        self._bring_up(other, None, mtu)

    def bridge(self, name: str, *members: str, mtu: int = 1500) -> str:
        self.ip(f"link add {name} type bridge")
        for member in members:
            self.ip(f"link set {member} master {name}")
        return self._bring_up(name, None, mtu)

    def frames_received(self, name: str) -> int:
        [link] = json.loads(self.ip(f"-json -stats link show {name}"))
        return int(link["stats64"]["rx"]["packets"])

    def _bring_up(self, name: str, address: Optional[str], mtu: int) -> str:
        # Without a link-local address the host sends nothing of its own accord.
        if Path("/proc/sys/net/ipv6").exists():
            self.ip(f"link set {name} addrgenmode none")
        if address is not None:
            self.ip(f"address add {address} dev {name}")
        self.ip(f"link set {name} mtu {mtu} up")
        return name

    def close(self) -> None:
        for process in reversed(self._started):
            process.stop()
        os.close(self._namespace)

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
