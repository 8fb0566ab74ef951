# SPDX-License-Identifier: BSD-3-Clause
"""Stock testpmd on net_sluice and the software HCA."""

import os
import re
import signal
import socket
import stat
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

pytest.register_assert_rewrite("forwarding")

from cable import private_cable  # noqa: E402
from forwarding import *  # noqa: E402,F401,F403
from forwarding import OPTIONS, PORT_MAC, Testpmd, Wire  # noqa: E402
from programs import BUILD, DEADLINE, run, wait_until  # noqa: E402

DRIVER = BUILD / "drivers/librte_net_sluice.so"

pytestmark = pytest.mark.skipif(not DRIVER.exists(),
                                reason="net_sluice needs the headers of devtools/sdk.sh")


def loading():
    """The start of a command that loads the driver, after any sanitizer that it was built with."""
    preload = re.findall(r"/\S*lib[at]san\S*", run("ldd", DRIVER).stdout)
    # The EAL takes no plug-in from under a folder that anyone may write to.
    if any(folder.stat().st_mode & stat.S_IWOTH for folder in DRIVER.parents):
        preload, option = [*preload, str(DRIVER)], []
    else:
        option = ["-d", DRIVER]
    # stdbuf itself hangs with the sanitizer and DPDK preloaded, so they are added after it.
    return ["stdbuf", "-oL", "sh", "-c",
            'LD_PRELOAD="$0 $LD_PRELOAD" ASAN_OPTIONS=detect_leaks=0 exec dpdk-testpmd "$@"',
            " ".join(preload), *option]


@contextmanager
def running(folder, device=None, vdevs=(), options=OPTIONS):
    cpus = ",".join(map(str, os.sched_getaffinity(0)))
    log = folder / f"testpmd{len(os.listdir(folder))}.log"
    vdevs = [*vdevs, f"net_sluice0,device={device}"] if device else vdevs
    command = [*loading(), f"--lcores=(0,1)@({cpus})", "--no-huge", "-m", "256", "--no-shconf",
               "--no-pci", "--no-telemetry", *(f"--vdev={vdev}" for vdev in vdevs), "--",
               *options]
    with log.open("w") as output, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output,
                                                   stderr=output, bufsize=0) as process:
        try:
            wait_until(lambda: "testpmd>" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            started = Testpmd(lambda text: process.stdin.write(text.encode()), log.read_text)
            started.process = process
            yield started
            if process.returncode == -signal.SIGKILL:  # the test has done that
                return
            process.communicate(b"quit\n", timeout=DEADLINE)
        finally:
            process.kill()
    assert process.returncode == 0 and "runtime error" not in log.read_text(), log.read_text()


@pytest.fixture(scope="module")
def testpmd(tmp_path_factory):
    with private_cable("port", "wire"):
        # Or the kernel would send frames of its own.
        for switch in Path("/proc/sys/net/ipv6/conf").glob("all/disable_ipv6"):
            switch.write_text("1")
        device = f"soft,port=[net_af_packet0,iface=port],mac={PORT_MAC}"
        with running(tmp_path_factory.mktemp("testpmd"), device) as started:
            started.wire = Wire("wire")
            with started.wire.socket:
                yield started


def test_with_no_port_and_no_root_frames_go_round_in_loopback_mode(tmp_path):
    with running(tmp_path, "[soft,shares=2]") as started:
        mac = re.search(r"Port 0: (\S{17})", started.read())[1]
        started.ask("port stop 0", "port config 0 loopback 1", "port start 0",
                    f"set eth-peer 0 {mac}", "set fwd io", "start tx_first")
        wait_until(lambda: int(re.search(r"RX-packets: (\d+)",
                                         started.ask("show port stats 0"))[1]) > 10000)
        assert re.search(r"RX-dropped: 0 .*\n.*TX-dropped: 0 ", started.ask("stop"))


def plain_options(queues=1):
    return ["--interactive", "--no-mlockall", "--total-num-mbufs=8192", f"--rxq={queues}",
            f"--txq={queues}", "--port-topology=loop", "--disable-link-check"]


def figure(started, name, port=0):
    return int(re.search(rf"{name}: +(\d+)", started.ask(f"show port xstats {port}"))[1])


def test_a_port_can_be_attached_at_the_prompt(tmp_path):
    with running(tmp_path, vdevs=["net_null0"], options=plain_options()) as started:
        attached = started.ask("port attach net_sluice0,device=soft,port=[net_ring0]")
        assert re.findall(r"Port (\d+) is attached", attached) == ["1"]
        started.ask("port start 1", "set portlist 1", "start tx_first")
        wait_until(lambda: figure(started, "rx_good_packets", 1) > 1000)
        started.ask("stop", "port stop 1", "port close 1")


def test_frames_that_the_device_or_the_kernel_drops_are_counted(tmp_path):
    with private_cable("port", "wire"), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("wire", 0))
        for interface in "port", "wire":
            subprocess.run(["ip", "link", "set", interface, "mtu", "1800"], check=True)
        device = "soft,progress=inline,port=[net_af_packet0,iface=port,framecnt=64]"
        with running(tmp_path, device, options=plain_options()) as started:
            for length in [1700] * 3 + [100] * 100:
                wire.send(b"\xff" * length)
            assert figure(started, "drop_by_port") >= 103 - 64
            started.ask("set fwd rxonly", "start")
            wait_until(lambda: figure(started, "drop_too_long_to_receive") == 3)
            assert figure(started, "rx_errors") == 3
            started.ask("stop", "set fwd io", "set txpkts 1700", "start tx_first")
            wait_until(lambda: figure(started, "tx_errors") == 32)


@pytest.mark.parametrize("ours, theirs, shares, queues", [
    ("server", "client", 1, 3), ("client", "server", 1, 3), ("client", "server", 3, 2)])
def test_memif_carries_frames_with_dpdks_driver_and_outlives_it(tmp_path, short_tmp, ours, theirs,
                                                                shares, queues):
    link = f"net_memif0,socket={short_tmp}/link,socket-abstract=no,id=3,secret=word,role="

    def dpdks():
        return running(tmp_path, vdevs=[link + theirs], options=plain_options(queues))

    def bounce(sluice, other):
        """DPDK's end sends a burst on each queue, and the frames go round."""
        for end in sluice, other:
            wait_until(lambda: "Link status: up" in end.ask("show port info 0"))
        before = figure(sluice, "rx_good_packets")
        other.ask("set txpkts 700", "start tx_first")
        wait_until(lambda: figure(sluice, "rx_good_packets") > before + 3000)
        other.ask("stop")
        assert figure(other, "rx_good_bytes") == 700 * figure(other, "rx_good_packets") > 0
        assert figure(sluice, "rx_errors") == 0
        other.ask("start")
        other.process.kill()
        other.process.wait()
        wait_until(lambda: "Link status: down" in sluice.ask("show port info 0"))

    with ExitStack() as stack:
        first = stack.enter_context(dpdks()) if theirs == "server" else None
        sluice = stack.enter_context(running(tmp_path, f"soft,shares={shares},port=[{link}{ours}]",
                                             options=plain_options(shares)))
        sluice.ask("start")
        bounce(sluice, first or stack.enter_context(dpdks()))
        if theirs == "server":
            (short_tmp / "link").unlink()  # DPDK does not replace a dead server's socket
        bounce(sluice, stack.enter_context(dpdks()))
