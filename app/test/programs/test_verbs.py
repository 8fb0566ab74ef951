# SPDX-License-Identifier: BSD-3-Clause
"""Debian's verbs programs, and ours, under sluice-run as a plain user."""

import os
import re
import shutil
import socket
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from programs import BUILD, finish, run, started, wait_until

NOBODY = 65534
LIBRARY = "lib/verbs/libsluice-verbs.so"
# They take no object and reach no device, so the system's own are right.
HARMLESS = """
    ibv_copy_ah_attr_from_kern ibv_copy_path_rec_from_kern ibv_copy_path_rec_to_kern
    ibv_copy_qp_attr_from_kern ibv_dofork_range ibv_dontfork_range ibv_event_type_str
    ibv_get_sysfs_path ibv_node_type_str ibv_port_state_str ibv_rate_to_mbps ibv_rate_to_mult
    ibv_read_sysfs_file ibv_wc_status_str mbps_to_ibv_rate mult_to_ibv_rate rdma_event_str
    rpoll rselect""".split()
# lib/verbs/directory.h
RECORD = struct.Struct("50xH")
TCP, UDP = 1, 2


class User:
    """A plain user, with a copy of the build in case the build is in root's home."""

    def __init__(self, home):
        self.home = home
        for pattern in ("app/sluice-run", "app/test/verbs/verbs-checks", LIBRARY,
                        "app/test/verbs/verbs-crowd", "lib/libsluice.so.?"):
            [path] = BUILD.glob(pattern)
            copy = home / path.relative_to(BUILD)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        self.checks = home / "app/test/verbs/verbs-checks"
        self.link = home / "link"
        self.options = {"cwd": home, "env": {"PATH": "/usr/bin:/usr/sbin",
                                             "ASAN_OPTIONS": "detect_leaks=0",
                                             "UBSAN_OPTIONS": "halt_on_error=1"}}
        if os.geteuid() == 0:
            for path in (home, *home.rglob("*")):
                os.chown(path, NOBODY, NOBODY)
            self.options.update(user=NOBODY, group=NOBODY, extra_groups=[])

    def start(self, command, own_link=True):
        link = ["--link", self.link] if own_link else []
        return started(self.home / "app/sluice-run", *link, *command.split(), **self.options)

    def run(self, command, **options):
        with self.start(command, **options) as process:
            return finish(process)

    def listens(self, space, port):
        try:
            entry = os.readlink(bytes(self.link / f"verbs/{space << 16 | port:x}"))
            return RECORD.unpack(bytes(byte ^ entry[0] for byte in entry[1:]))[0]
        except OSError:
            return False

    @contextmanager
    def serving(self, command, port, space=None, **options):
        """Once the server listens: on a socket, or else in that port space of rdma_cm."""
        with self.start(command, **options) as server:
            wait_until(lambda: server.poll() is not None or
                       (self.listens(space, port) if space else socket_listens(port)))
            yield server

    def pair(self, server, client, space=None, **options):
        """The output of both, which must succeed. PORT stands for a free one."""
        port = free_port()
        with self.serving(server.replace("PORT", str(port)), port, space, **options) as serving:
            ends = [self.run(client.replace("PORT", str(port)), **options)]
            assert ends[0].returncode == 0, ends[0].stdout + ends[0].stderr
            ends.insert(0, finish(serving))
        assert ends[0].returncode == 0, ends[0].stdout + ends[0].stderr
        return [end.stdout + end.stderr for end in ends]


def free_port():
    """Below 32768, where rdma_cm's own choices begin."""
    for port in range(20000 + os.getpid() % 5000 + len(free_port.used), 32768):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in free_port.used:
            free_port.used.add(port)
            return port


free_port.used = set()


def socket_listens(port):
    return any(re.search(rf":{port:04X} 0+:0000 0A", table.read_text())
               for table in Path("/proc/net").glob("tcp*"))


@pytest.fixture(scope="module")
def user():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield User(Path(folder))


def needs(program):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")


def test_it_waits_for_the_link_of_a_card(user):
    assert "PORT_ACTIVE" in user.run("--device soft,profile=cx5 ibv_devinfo").stdout


def test_it_works_with_no_options(user):
    done = user.run("ibv_devinfo -v", own_link=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"hca_id:\s+sluice0.*PORT_ACTIVE.*::ffff:127\.\S+, RoCE v2", done.stdout, re.S)
    pingpong = "ibv_rc_pingpong -p PORT -n 20"
    assert "20 iters" in user.pair(pingpong, pingpong + " 127.0.0.1", own_link=False)[1]


@pytest.mark.parametrize("program", ["rc_pingpong -g 0", "rc_pingpong -g 1 -e",
                                     "rc_pingpong -g 1 -N -t", "uc_pingpong -g 0",
                                     "ud_pingpong -g 1", "srq_pingpong -g 0 -q 4"])
def test_pingpong(user, program):
    command = f"ibv_{program} -c -n 50 -p PORT"
    for output in user.pair(command, command + " 127.0.0.1"):
        assert "50 iters" in output and "invalid data" not in output


@pytest.mark.parametrize("options", ["-a 127.0.0.1", "-q -a ::1"], ids=["plain", "own_qp_ipv6"])
def test_rping(user, options):
    command = f"rping -p PORT -C 10 -S 9000 -V {options}"
    assert user.pair(command + " -s", command + " -c -v", TCP)[1].count("ping data") == 10


@pytest.mark.parametrize("program, space, more",
                         [("ucmatose", TCP, "-c 3 -m"), ("udaddy", UDP, "")])
def test_rdma_cm_programs(user, program, space, more):
    # udaddy's -p is its port space.
    port = 7174 if program == "udaddy" else free_port()
    command = f"{program} {more}" + (f" -p {port}" if program == "ucmatose" else "")
    with user.serving(command, port, space) as server:
        for done in user.run(command + " -s 127.0.0.1"), finish(server):
            assert "data transfers complete" in done.stdout and "return status 0" in done.stdout


def test_the_endpoint_calls(user):
    outputs = user.pair("rdma_server -p PORT", "rdma_client -s 127.0.0.1 -p PORT", TCP)
    assert all("end 0" in output for output in outputs)


@pytest.mark.parametrize("connection", ["", "-R"], ids=["socket", "rdma_cm"])
@pytest.mark.parametrize("kind", ["bw", "lat"])
@pytest.mark.parametrize("operation", ["send", "write", "read", "atomic"])
def test_perftest(user, operation, kind, connection):
    command = f"ib_{operation}_{kind} -F -n 50 -u 18 -p PORT {connection}"
    output = user.pair(command, command + " 127.0.0.1", TCP if connection else None)[1]
    assert re.search(r"^ \d+ +50 +\d", output, re.M), output


def test_perftest_gets_a_completion_for_each_event(user):
    command = "ib_send_lat -e -F -n 200 -u 18 -p PORT"
    assert re.search(r"^ \d+ +200 +\d", user.pair(command, command + " 127.0.0.1")[1], re.M)


def test_libfabric_checks_its_data(user):
    needs("fi_pingpong")
    command = "fi_pingpong -p verbs -e msg -c -I 10 -S 65536"
    output = user.pair(command + " -B PORT", command + " -P PORT 127.0.0.1")[1]
    assert re.search(r"^64k +10 +=10 ", output, re.M), output


def test_qperf_checks_its_atomics(user):
    """Its server forks for each test."""
    needs("qperf")
    tests = "ver_rc_fetch_add ver_rc_compare_swap"
    output = user.pair("qperf -lp PORT", f"qperf -lp PORT -t 1 -to 30 127.0.0.1 {tests} quit")[1]
    assert output.count("msg_rate") == 2 and "mismatch" not in output, output


def test_faults_are_survived_and_captured(user):
    needs("tshark")
    command = "rping -p PORT -C 5 -S 60000 -V -a 127.0.0.1"
    faults = "--loss 2% --reorder 2% --corrupt 1% --seed 1 --pcap frames-%p.pcap "
    user.pair(command + " -s", faults + command + " -c", TCP)
    [capture] = user.home.glob("frames-[0-9]*.pcap")
    frames = run("tshark", "-r", capture).stdout
    for words in "CM: ConnectRequest", "RDMA Read Request", "RDMA Write First":
        assert words in frames


def test_a_link_that_loses_all_gives_the_program_its_error(user):
    port = free_port()
    command = f"ibv_rc_pingpong -g 0 -p {port}"
    with user.serving(command + " -e", port):
        done = user.run(f"--loss 100% {command} -e 127.0.0.1")
    assert done.returncode == 1 and "retry counter exceeded" in done.stderr


@pytest.mark.parametrize("topic", ["objects", "processes", "threads", "connections", "unsupported"])
def test_our_own_program(user, topic):
    done = user.run(f"{user.checks} {topic}")
    assert done.returncode == 0 and "PASSED" in done.stderr, done.stdout + done.stderr


def test_a_crowd_keeps_its_qps_through_pauses(user):
    done = user.run(f"{user.checks.with_name('verbs-crowd')} 16 3 1500 1")
    assert done.returncode == 0 and "240 QPs kept" in done.stdout, done.stdout + done.stderr


def test_the_program_keeps_its_own_state_and_output(user):
    done = user.run(f"{user.checks} own_state")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    done = user.run(f"--verbose {user.checks} own_state")
    assert (done.returncode, done.stdout) == (0, "") and "are not all mapped" in done.stderr


def test_verbose_explains_a_refusal(user):
    done = user.run(f"--verbose {user.checks} objects a_transition*")
    assert "add 0x20 to the QP's mask and leave out 0\n" in done.stderr, done.stderr
    assert "cannot post: " in done.stderr


def test_a_port_loads_every_driver(user):
    """DPDK's mlx5 driver is among them, and it links libibverbs."""
    done = user.run(f"--port net_null0 --ip 192.0.2.1/24 {user.checks} objects", own_link=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_is_idle_on_a_port_too(user):
    done = user.run(f"--port net_ring0 --ip 192.0.2.1/24 {user.checks} idle_alone", own_link=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("arguments, status, words", [
    ("", 125, "name a program"),
    ("--port net_null0 true", 125, "leave out --link"),
    ("--device soft,local true", 125, "leave out --link"),
    ("--device soft,shared_port=0,tx_queue=1 true", 125, "leave out --link"),
    ("--device soft,pcap=[a,port=1] no-such-program", 127, "cannot run no-such-program"),
    ("no-such-program", 127, "cannot run no-such-program"),
    ("--loss lots ibv_rc_pingpong", 1, "no device: loss"),
])
def test_bad_input(user, arguments, status, words):
    done = user.run(arguments)
    assert done.returncode == status and words in done.stderr, done.stderr


def test_help_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        done = run(BUILD / "app/sluice-run", "--help", stdout=full)
    assert done.returncode == 125 and "No space left" in done.stderr


def exports(library):
    """{name: version} of its functions, in their default versions."""
    return dict(re.findall(r" T (\w+)(?:@@(\S+))?$", run("nm", "-D", library).stdout, re.M))


def test_no_call_falls_through_to_the_systems_libraries():
    folder = Path(run("pkg-config", "--variable=libdir", "libibverbs").stdout.strip())
    theirs = exports(folder / "libibverbs.so.1") | exports(folder / "librdmacm.so.1")
    public = {name: version for name, version in theirs.items() if "PRIVATE" not in version}
    ours = exports(BUILD / LIBRARY)
    assert {name: version for name, version in ours.items() if version} == \
        {name: version for name, version in public.items() if name not in HARMLESS}
    unless_sanitized = {"mmap", "mmap64", "mremap", "munmap"}
    assert {name for name, version in ours.items() if not version} - unless_sanitized == \
        {"getopt_long", "memfd_create", "opendir", "openlog", "pipe", "pthread_create",
         "ibv_query_gid_type"}
