# SPDX-License-Identifier: BSD-3-Clause
"""Sluice under a process's limits, and across exec(): in the native API and under sluice-run."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from programs import BUILD, run

SUBJECTS = "app/test/process/subject-"
IS_SANITIZED = b"__asan_init" in (BUILD / "app/sluice-run").read_bytes()
# Nothing else runs as this user, so its count of processes is ours.
STRANGER = 54000 + os.getpid() % 10000

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
unsanitized = pytest.mark.skipif(IS_SANITIZED, reason="ASan has its own needs of these limits")


class Subject:
    """A copy of the build, in case the build is in root's home."""

    def __init__(self, home, kind):
        self.home, self.kind = home, kind
        for pattern in ("app/sluice-run", SUBJECTS + kind, "lib/verbs/libsluice-verbs.so",
                        "lib/libsluice.so.?"):
            [path] = BUILD.glob(pattern)
            copy = home / path.relative_to(BUILD)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        home.chmod(0o777)
        self.links = 0

    def command(self, steps, device=None, setup="true"):
        """The shell runs `setup` first. "open" opens the device, by default on a new link."""
        self.links += 1
        spec = "soft," + (device if device is not None else f"local={self.home}/{self.links}")
        words = [self.home / (SUBJECTS + self.kind),
                 *(f"open={spec}" if step == "open" else step for step in steps.split())]
        if self.kind == "verbs":
            words = [self.home / "app/sluice-run", "--device", spec, *words]
        return ["env", "ASAN_OPTIONS=detect_leaks=0", "bash", "-c",
                f'ulimit -c 0; {setup} && exec "$@"', "bash", *words]

    def run(self, steps, device=None, setup="true", before=(), **options):
        return run(*before, *self.command(steps, device, setup), cwd=self.home, **options)


@pytest.fixture(params=["native", "verbs"], scope="module")
def subject(request):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Subject(Path(folder), request.param)


def assert_works(done):
    assert done.returncode == 0, done.stderr


def assert_refused(done, words):
    assert done.returncode == 1 and words in done.stderr, (done.returncode, done.stderr)
    assert len(done.stderr.splitlines()) <= 5, done.stderr


def sweep(subject, option, limits, steps="open copy", **options):
    """Under the first limit it is refused, under the last it works, and between it does either."""
    commands = [subject.command(steps, setup=f"ulimit -{option} {limit}") for limit in limits]
    for number, command in enumerate(commands):
        done = run(*command, cwd=subject.home, **options)
        if number == len(limits) - 1:
            assert_works(done)
        elif done.returncode != 0 or number == 0:
            assert_refused(done, f'"ulimit -{option}" is {limits[number]}')


def test_a_small_file_size_is_enough(subject):
    assert_works(subject.run("open copy", setup="ulimit -f 1000"))


def test_with_no_file_size_at_all_it_works_or_says_so(subject):
    done = subject.run("open copy", setup="ulimit -f 0")
    if done.returncode != 0:
        assert_refused(done, '"ulimit -f" is 0')


@pytest.mark.parametrize("key", ["trace", "device_trace"])
def test_a_trace_stops_at_the_file_size(subject, key):
    done = subject.run("open copy", f"{key}=trace", "ulimit -f 32")
    assert_works(done)
    assert '"ulimit -f" is 32' in done.stderr
    assert 0 < (subject.home / "trace").stat().st_size <= 32 << 10


def test_each_count_of_descriptors_works_or_is_named(subject):
    sweep(subject, "n", [*range(5, 32, 2), 64])


def test_running_out_of_descriptors_later_is_named(subject):
    assert_refused(subject.run("open hoard", setup="ulimit -n 64"), '"ulimit -n" is 64')


@unsanitized
@pytest.mark.parametrize("option", ["v", "d"])
def test_each_size_of_memory_works_or_is_named(subject, option):
    sweep(subject, option, [size << 10 for size in (48, 96, 128, 160, 200, 500)])


@unsanitized
@needs_root
def test_each_count_of_threads_works_or_is_named(subject):
    sweep(subject, "u", [1, 2, 3, 4, 10], user=STRANGER, group=STRANGER, extra_groups=[])


@unsanitized
@needs_root
def test_too_little_locked_memory_is_named(subject):
    done = subject.run("lock_future open copy", setup="ulimit -l 4096", user=STRANGER)
    assert_refused(done, '"ulimit -l" is 4096')


@unsanitized
@pytest.mark.parametrize("kib", [128, 4 << 20])
def test_any_size_of_stack_works(subject, kib):
    assert_works(subject.run("open copy", setup=f"ulimit -s {kib}"))


def test_closed_standard_descriptors_are_not_taken(subject):
    assert_works(subject.run("open copy all_closed", setup="exec <&- >&- 2>&-"))


@needs_root
@pytest.mark.parametrize("options, filler", [("ro", "true"),
                                             ("size=4k", "head -c 4096 /dev/zero >/dev/shm/x")],
                         ids=["read_only", "full"])
def test_a_useless_shared_memory_folder_works_or_is_named(subject, options, filler):
    done = subject.run("open copy", "local=process-test", before=["unshare", "--mount"],
                       setup=f"mount -t tmpfs -o {options} none /dev/shm && {filler}")
    if options == "ro":
        assert_works(done)
    elif done.returncode != 0:
        assert_refused(done, "No space left")


@unsanitized
@needs_root
def test_locking_all_memory_first_takes_little(subject):
    done = subject.run("lock open copy still_locked peak_mib")
    assert_works(done)
    assert int(done.stdout) < 128


@unsanitized
@needs_root
def test_a_verbs_program_is_small_even_if_it_locks_all_memory_afterwards(subject):
    if subject.kind == "native":
        pytest.skip("there it locks the heap that the program may allocate from")
    done = subject.run("open copy peak_mib lock copy peak_mib")
    assert_works(done)
    idle, locked = map(int, done.stdout.split())
    assert idle < 24 and locked < 128


@pytest.mark.skipif(IS_SANITIZED, reason="a fork as a thread starts can leave ASan's heap locked")
def test_each_generation_of_forks_has_room_for_a_device(subject):
    if subject.kind == "native":
        pytest.skip("there a child must not use DPDK")
    assert_works(subject.run("open fork " * 5 + "open copy"))


def assert_none_left(done, home):
    assert_works(done)
    left = [line for line in done.stdout.splitlines()
            if not re.fullmatch(r"/proc/\d+/fd|" + re.escape(str(home)), line)]
    assert len(left) == 3, left


@pytest.mark.parametrize("device", [
    "local=HOME/exec,pcap=frames,trace=driver,device_trace=device",
    "local=HOME/exec,progress=service",
    "memif=HOME/memif,role=server",
    "port=net_null0",
    "port=[net_memif0,role=server,socket-abstract=no,socket=HOME/port]",
    "port=[net_pcap0,tx_pcap=sent.pcap]",
    pytest.param("port=[net_af_packet0,iface=wire]", marks=needs_root),
    pytest.param("port=[net_tap0,iface=tap]", marks=needs_root),
], ids=["local", "service", "memif", "null", "net_memif", "net_pcap", "af_packet", "tap"])
def test_no_descriptor_survives_exec(subject, device):
    if subject.kind == "verbs" and "service" in device:
        pytest.skip("sluice-run has no service lcores")
    if "net_tap" in device and not Path("/dev/net/tun").exists():
        pytest.skip("there is no /dev/net/tun")
    options = {}
    if "iface=" in device:
        # The kernel must send nothing: net_tap takes a signal for each frame, which ends an exec().
        options = {"before": ["unshare", "--net"],
                   "setup": "{ echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; "
                            "ip link add wire type veth && ip link set wire up; }"}
    assert_none_left(subject.run("open copy exec", device.replace("HOME", str(subject.home)),
                                 **options), subject.home)


@unsanitized
@pytest.mark.skipif(shutil.which("valgrind") is None, reason="valgrind is not installed")
def test_under_valgrind_it_is_dpdk_that_asks_for_huge_pages(tmp_path):
    """valgrind refuses to map all their addresses at once, which DPDK never does."""
    done = run("valgrind", "--quiet", "--tool=none", BUILD / "app/sluice-info", "--no-pci",
               "--no-shconf", "--huge-dir", tmp_path, "--")
    assert "cannot reserve" not in done.stderr
    # That folder has none, so the test does not depend on the machine's.
    assert "Cannot get hugepage information" in done.stderr, done.stderr
