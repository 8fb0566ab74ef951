# SPDX-License-Identifier: BSD-3-Clause
"""A running guest, which takes any number of commands."""

import re
import signal
import socket
from pathlib import Path
from typing import Optional

from .machine import Machine, escaped
from .network import Network
from .process import DEFAULT_TIMEOUT, Command, LabError, Process, Task, read_text, wait_until
from .root import CHECKOUT, boot_files, qemu, root

KERNEL_TROUBLE = re.compile(r"WARNING:|BUG:|Oops|Call Trace:|DMAR: \[|blocked for more than")


class Job(Task):
    """A bash script in a guest. Signals go to its whole process group."""

    def __init__(self, guest: "Guest", number: int, script: str) -> None:
        super().__init__(script, guest.share / f"jobs/{number}.log")
        self._guest = guest
        self._number = number
        self.log.with_suffix(".sh").write_text(script + "\n")
        guest.request(f"run {number}")

    def poll(self) -> Optional[int]:
        ended = self._guest.qemu.poll() is not None
        status = read_text(self.log.with_suffix(".status"))
        if status.endswith("\n"):
            return int(status)
        if ended:
            raise self.failure(f"was cut short: {self._guest.post_mortem()}")
        return None

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            self._guest.request(f"signal {self._number} {int(number)}")


class Guest:
    """
    Boots the root. The guest sees the checkout at /src, read-only and cached from first use, and
    the folder `share` at /mnt, where its commands start.
    """

    def __init__(self, machine: Machine, folder: Path, network: Optional[Network] = None,
                 timeout: float = DEFAULT_TIMEOUT) -> None:
        if machine.nics and network is None:
            raise LabError("a guest with NICs needs the Network that holds its taps")
        self.share = folder / "share"
        self.console = folder / "console.log"
        self._jobs = 0
        (self.share / "jobs").mkdir(parents=True)
        self._control, theirs = socket.socketpair()
        with theirs:
            command = self._command(machine, theirs.fileno())
            self.qemu = Process(network.wrap(command) if network else command,
                                folder / "qemu.log", [theirs.fileno()])
        try:
            self._finish_boot(machine, timeout)
        except BaseException:
            self.close()
            raise

    def _command(self, machine: Machine, control_fd: int) -> Command:
        kernel, initrd = boot_files()
        shares = [f"path={escaped(root())},mount_tag=root,readonly=on",
                  f"path={escaped(CHECKOUT)},mount_tag=src,readonly=on",
                  f"path={escaped(self.share)},mount_tag=mnt"]
        command = [*qemu(), *machine.arguments(), "-no-reboot", "-kernel", kernel,
                   "-initrd", initrd, "-append", machine.kernel_command_line(),
                   "-serial", f"file:{self.console}",
                   "-chardev", f"socket,id=control,fd={control_fd}", "-serial", "chardev:control"]
        for share in shares:
            command += ["-virtfs", f"local,{share},security_model=none,multidevs=remap"]
        return command

    def _finish_boot(self, machine: Machine, timeout: float) -> None:
        ready = self.share / "jobs/ready"
        wait_until(lambda: ready.exists() or self.qemu.poll() is not None, timeout)
        if not ready.exists():
            raise LabError(f"the guest did not boot: {self.post_mortem()}")
        modules = " ".join(machine.modules())
        self.run("ip link set lo up" + (f"; modprobe -a {modules}" if modules else ""), timeout)

    def request(self, line: str) -> None:
        """One line for guest/agent."""
        try:
            self._control.sendall(f"{line}\n".encode())
        except OSError as error:
            raise LabError(f"the guest is gone: {self.post_mortem()}") from error

    def post_mortem(self) -> str:
        return (f"QEMU's status is {self.qemu.poll()}.\n{self.qemu.output[-2000:]}\n"
                f"The console ends:\n{read_text(self.console)[-4000:]}")

    def start(self, script: str) -> Job:
        """Starts a script, which stops at its first failing command."""
        self._jobs += 1
        return Job(self, self._jobs, f"set -e -o pipefail; {script}")

    def run(self, script: str, timeout: float = DEFAULT_TIMEOUT) -> str:
        """The output of a script that must succeed."""
        return self.start(script).check(timeout)

    def run_failing(self, script: str, timeout: float = DEFAULT_TIMEOUT) -> str:
        """The output of a script that must fail, and not by a signal."""
        job = self.start(script)
        status = job.wait(timeout)
        if not 0 < status < 126:
            raise job.failure(f"should have failed with an error, but its status is {status}")
        return job.output

    def kernel_log(self) -> str:
        return self.run("dmesg")

    def kernel_trouble(self) -> list[str]:
        """The warnings, oopses, stuck tasks and IOMMU faults since boot."""
        return [line for line in self.kernel_log().splitlines() if KERNEL_TROUBLE.search(line)]

    def close(self) -> None:
        """Cuts the power: what the guest has not synced to its disks is lost."""
        self.qemu.send_signal(signal.SIGKILL)
        self.qemu.wait()
        self._control.close()

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
