# SPDX-License-Identifier: BSD-3-Clause
"""Stock testpmd on net_sluice and the software HCA."""

import os
import re
import stat
import subprocess
from contextlib import contextmanager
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
    return ["env", f"LD_PRELOAD={' '.join(preload)}", "ASAN_OPTIONS=detect_leaks=0",
            "stdbuf", "-oL", "dpdk-testpmd", *option]


@contextmanager
def running(folder, device):
    cpus = ",".join(map(str, os.sched_getaffinity(0)))
    log = folder / "testpmd.log"
    command = [*loading(), f"--lcores=(0,1)@({cpus})", "--no-huge", "-m", "256", "--no-shconf",
               "--no-pci", "--no-telemetry", "--vdev", f"net_sluice0,device={device}", "--",
               *OPTIONS]
    with log.open("w") as output, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output,
                                                   stderr=output, bufsize=0) as process:
        try:
            wait_until(lambda: "testpmd>" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield Testpmd(lambda text: process.stdin.write(text.encode()), log.read_text)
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
