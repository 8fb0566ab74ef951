# SPDX-License-Identifier: BSD-3-Clause
"""
The replicated log, kept by a guest that is killed in the middle of appends. Each boot serves the
disk that the last cut left. $SLUICE_POWER_CUTS says how many cuts, and $SLUICE_SEED when.
"""

import os
import random
import re
import shlex
import shutil
import signal
import subprocess
import time

import pytest

from lab.machine import Machine, TapNic
from lab.process import DEFAULT_TIMEOUT, run
from lab.programs import af_packet, host_program
from lab.root import LAB

CUTS = int(os.environ.get("SLUICE_POWER_CUTS", 3))
SEED = int(os.environ.get("SLUICE_SEED", 1))
EXAMPLE = "examples/replicated_log"
TRY_STORAGE = "app/test/flush/sluice-try-storage"
LOG_BYTES = 16 << 20
BYTES_FOR_A_RUN = 4 << 20
# Two ranges of the guest's memory pose as NVDIMMs.
PERSISTENT_MEMORY = "memmap=32M!512M memmap=32M!768M"


def record(number):
    """Most are short, and some span pages."""
    source = random.Random(number)
    length = source.randrange(5000 if number % 20 == 0 else 100)
    return f"{number} {source.randbytes(length).hex()}\n"


class Replica:
    """A disk with a log on it, and the guests that serve it one after another."""

    def __init__(self, folder, network, boot):
        self.folder, self.network, self.boot = folder, network, boot
        self.image = folder / "disk"
        self.machine = Machine(nics=[TapNic(network.tap("tap0"))], disks=[self.image],
                               kernel_arguments=PERSISTENT_MEMORY)
        self.guest = None
        self.format()

    def format(self):
        self.image.unlink(missing_ok=True)
        run(["mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0", self.image, "64M"])
        self.records = []

    def power_on(self):
        if self.guest is None:
            self.guest = self.boot(self.machine)
            self.guest.run("modprobe -a crc32c_generic ext4; mkdir /disk; mount /dev/vda /disk")
        return self.guest

    def start_appending(self, *options):
        server = self.power_on().start(
            f"ip link set eth0 up; /src/build-lab/{EXAMPLE} serve "
            f"'soft,port=[{af_packet('eth0')}],ip=192.0.2.2/24' /disk/log")
        # The guest's kernel has made of the disk what the host's tools did.
        assert int(server.expect(r"serving (\d+) records")[1]) == len(self.records)
        lines, size = self.folder / "lines", 0
        with lines.open("w") as file:
            for number in range(len(self.records) + 1, 1 << 32):
                if (size := size + file.write(record(number))) > BYTES_FOR_A_RUN:
                    break
        command = shlex.join([str(host_program(f"../{EXAMPLE}")), "append",
                              f"soft,port=[{af_packet('tap0')}],ip=192.0.2.1/24", "192.0.2.2",
                              *options])
        return self.network.start(["sh", "-c", f"exec {command} <{shlex.quote(str(lines))}"])

    def cut_power(self, delay, *options):
        """Returns the number of the last record that the writer saw complete."""
        writer = self.start_appending(*options)
        writer.expect(r"^(committed|written) ")
        time.sleep(delay)
        assert writer.poll() is None, writer.output[-2000:]
        self.guest.close()
        self.guest = None
        time.sleep(0.2)  # for an answer that was on its way
        writer.send_signal(signal.SIGKILL)
        writer.wait()
        return int(re.findall(r"^(?:committed|written) (\d+)$", writer.output, re.M)[-1])

    def read_disk(self):
        """From a copy, so that the next guest replays the journal for itself."""
        copy, log = self.folder / "copy", self.folder / "log"
        shutil.copyfile(self.image, copy)
        log.unlink(missing_ok=True)
        run(["e2fsck", "-y", "-E", "journal_only", copy])
        run(["debugfs", "-R", f'dump /log "{log}"', copy])
        done = subprocess.run([host_program(f"../{EXAMPLE}"), "read", log], capture_output=True,
                              text=True, timeout=DEFAULT_TIMEOUT)
        self.records = done.stdout.splitlines(keepends=True)
        assert self.records == [record(number + 1) for number in range(len(self.records))]
        return done


@pytest.fixture(scope="module")
def replica(network, boot, tmp_path_factory):
    run([LAB / "build", EXAMPLE, TRY_STORAGE], timeout=1800)
    return Replica(tmp_path_factory.mktemp("replica"), network, boot)


def test_each_kind_of_storage_is_synced_in_its_way_or_refused(replica):
    guest = replica.power_on()
    guest.run("""
        modprobe -a nd_e820 nd_pmem dax_pmem device_dax
        cd /sys/bus/nd
        until [ -b /dev/pmem0 ] && [ -b /dev/pmem1 ]; do sleep 0.1; done
        echo namespace1.0 >drivers/nd_pmem/unbind
        seed=$(<devices/region1/dax_seed)
        cat /proc/sys/kernel/random/uuid >devices/$seed/uuid
        echo ram >devices/$seed/mode
        echo namespace1.0 >devices/$seed/namespace
        echo $seed >drivers/dax_pmem/bind
        until [ -c /dev/dax1.0 ]; do sleep 0.1; done
        mkfs.ext4 -q -b 4096 /dev/pmem0
        mkdir /dax /overlay /volatile /disk/{lower,upper,work}{1,2}
        mount -o dax=always /dev/pmem0 /dax
        layers() { echo lowerdir=/disk/lower$1,upperdir=/disk/upper$1,workdir=/disk/work$1; }
        mount -t overlay -o $(layers 1) overlay /overlay
        mount -t overlay -o $(layers 2),volatile overlay /volatile
        truncate -s 2M /{disk,dax,overlay,volatile,root}/file""")
    expected = {"/disk/file": "msync", "/dax/file": "msync", "/dev/dax1.0": "write-back",
                "/overlay/file": "msync", "/volatile/file": "refused",
                "/root/file": "refused"}  # an overlay on tmpfs
    output = guest.run(f"sluice-try-storage {' '.join(expected)}")
    assert dict(re.findall(r"^outcome (\S+) (\S+)$", output, re.M)) == expected, output
    assert guest.kernel_trouble() == []


@pytest.mark.parametrize("cut", range(CUTS))
def test_a_power_cut_loses_no_record_whose_flush_completed(replica, cut):
    if sum(map(len, replica.records)) > (LOG_BYTES - BYTES_FOR_A_RUN) / 2:
        replica.format()
    committed = replica.cut_power(random.Random(f"{SEED} {cut}").uniform(0, 1))
    done = replica.read_disk()
    print(f"cut {cut}: {committed} records committed, {len(replica.records)} on the disk")
    assert done.returncode == 0, done.stderr
    assert len(replica.records) in (committed, committed + 1)


def test_without_flush_it_loses_some(replica):
    before = len(replica.records)
    written = replica.cut_power(random.Random(SEED).uniform(0.5, 1), "--no-flush")
    replica.read_disk()
    print(f"without FLUSH: {written} records written, {len(replica.records)} on the disk")
    assert before <= len(replica.records) < written
