# SPDX-License-Identifier: BSD-3-Clause
"""Runs a bash script in a fresh guest, shows its output, and returns its status."""

import argparse
import shlex
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from .machine import NIC_MODELS, Machine, TapNic
from .network import Network
from .process import DEFAULT_TIMEOUT, LabError, Task
from .programs import SluiceNic, build_for_guests
from .root import boot_files
from .vm import Guest

TIMED_OUT = 124
LAB_FAILED = 125


def positive(text: str) -> int:
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="devtools/lab/run", description=__doc__,
        epilog=f"Status {TIMED_OUT} means that the deadline passed, {LAB_FAILED} that the lab "
        "failed. Device options may be repeated.")
    script = parser.add_mutually_exclusive_group(required=True)
    script.add_argument("script", nargs="?", type=existing, help="a file with the script")
    script.add_argument("-c", dest="text", metavar="TEXT", help="the script itself")
    add = parser.add_argument
    add("--build", action="store_true", help="first build Sluice's programs for the guest")
    add("--cpus", type=positive, default=1, metavar="N", help="default 1")
    add("--memory", type=positive, default=1024, metavar="MIB", help="default 1024")
    add("--hugepages", type=positive, default=0, metavar="N", help="reserve N pages of 2 MiB")
    add("--iommu", action="store_true", help="add an IOMMU and load vfio-pci")
    add("--sluice-nic", action="append", default=[], metavar="DEVICE",
        help="start sluice-nic --device DEVICE, such as soft, and plug it in")
    add("--vfio-user", action="append", default=[], type=existing, metavar="SOCKET",
        help="plug in the device that is served there")
    add("--nic", action="append", default=[], choices=NIC_MODELS,
        help="add a NIC on tap0, tap1... in a private network namespace")
    add("--host", action="append", default=[], metavar="COMMAND",
        help="run a shell command in that namespace, beside the guest")
    add("--disk", action="append", default=[], type=existing, metavar="IMAGE", help="a raw image")
    add("--timeout", type=positive, default=300, metavar="SECONDS",
        help="the script's deadline; default 300")
    add("--keep", type=Path, metavar="FOLDER", help="a new folder for the logs and for /mnt")
    return parser.parse_args()


def follow(task: Task, timeout: float) -> int:
    deadline = time.monotonic() + timeout
    shown = 0
    while True:
        status = task.poll()
        if task.log.exists():
            with task.log.open("rb") as log:
                log.seek(shown)
                shown += sys.stdout.buffer.write(log.read())
            sys.stdout.flush()
        if status is not None:
            return status
        if time.monotonic() > deadline:
            print("lab: the deadline passed: give a longer --timeout", file=sys.stderr)
            return TIMED_OUT
        time.sleep(0.05)


def run_script(options: argparse.Namespace, stack: ExitStack) -> int:
    script = options.script.read_text() if options.script else options.text
    folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
    folder.mkdir(parents=True, exist_ok=not options.keep)
    boot_files()
    if options.build:
        build_for_guests()

    network = stack.enter_context(Network(folder))
    nics = [TapNic(network.tap(f"tap{index}"), model) for index, model in enumerate(options.nic)]
    served = [stack.enter_context(SluiceNic(network, ["--device", device])).socket
              for device in options.sluice_nic]
    for command in options.host:
        network.start(["timeout", str(options.timeout + DEFAULT_TIMEOUT), "sh", "-c", command])
    machine = Machine(cpus=options.cpus, memory_mib=options.memory, iommu=options.iommu,
                      hugepages=options.hugepages, vfio_user=served + options.vfio_user,
                      nics=nics, disks=options.disk)
    guest = stack.enter_context(Guest(machine, folder.resolve(), network))
    status = follow(guest.start(f"exec bash -c {shlex.quote(script)}"), options.timeout)
    if options.disk and status != TIMED_OUT:
        guest.run("sync")
    return status


def main() -> int:
    options = parse_arguments()
    try:
        with ExitStack() as stack:
            status = run_script(options, stack)
        return status
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
        return LAB_FAILED
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
