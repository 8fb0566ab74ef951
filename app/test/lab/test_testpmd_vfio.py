# SPDX-License-Identifier: BSD-3-Clause
"""Stock testpmd on net_sluice in a guest, through VFIO.

A driver must be built for the very DPDK that loads it, so the guest runs the host's testpmd and
the host's build, with copies of the libraries that they need.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "programs"))
pytest.register_assert_rewrite("forwarding")

from forwarding import *  # noqa: E402,F401,F403
from forwarding import OPTIONS, PORT_MAC, Testpmd, Wire  # noqa: E402
from lab.machine import Machine, vfio_user_address  # noqa: E402
from lab.programs import af_packet  # noqa: E402
from programs import BUILD  # noqa: E402

DRIVER = BUILD / "drivers/librte_net_sluice.so"
CARD, LOOPED_CARD = vfio_user_address(0), vfio_user_address(1)
HOST = "/opt/host"
AS_ON_HOST = f"{HOST}/ld-linux-x86-64.so.2 --library-path {HOST}"
EAL = f"-d {HOST}/librte_mempool_ring.so --no-pci --in-memory --no-telemetry --iova-mode=va"

pytestmark = pytest.mark.skipif(not DRIVER.exists(),
                                reason="net_sluice needs the headers of devtools/sdk.sh")


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def copy_from_host(folder):
    libraries = Path(output_of("pkg-config", "--variable=libdir", "libdpdk").strip())
    files = [shutil.which("dpdk-testpmd"), DRIVER, BUILD / "app/test/ethdev/sluice-test-ethdev",
             libraries / "librte_mempool_ring.so",
             output_of("stdbuf", "-oL", "printenv", "LD_PRELOAD").strip()]
    folder.mkdir()
    for file in {*files, *re.findall(r"(/\S+) \(0x", output_of("ldd", *files))}:
        shutil.copy(file, folder)


@pytest.fixture(scope="module")
def guest(network, start_nic, boot):
    network.veth("card", "wire")
    cards = [start_nic("--port", af_packet("card"), "--device", f"soft,mac={PORT_MAC}"),
             start_nic("--port", "net_ring0")]
    running = boot(Machine(iommu=True, hugepages=128, vfio_user=[card.socket for card in cards]))
    copy_from_host(running.share / "host")
    running.run(f"cp -r host {HOST}; bind-driver vfio-pci {CARD} {LOOPED_CARD}")
    yield running
    assert running.kernel_trouble() == []


@pytest.fixture(scope="module")
def testpmd(guest, network):
    """Its input comes by the shared folder, a file at a time."""
    inputs = []

    def write(text):
        inputs.append(guest.share / "input")
        inputs[-1].write_text(text)
        inputs[-1].rename(guest.share / f"input{len(inputs)}")

    # It waits with read, since starting sleep costs an emulated guest dearly.
    feed = ("mkfifo /tmp/idle; for ((n = 1; ; n++)); do "
            "until [ -e input$n ]; do read -rt 0.05 <>/tmp/idle || true; done; "
            'text=$(<input$n); echo "$text"; [ "$text" != quit ] || break; done')
    with guest.start(f"{feed} | _STDBUF_O=L {AS_ON_HOST} --preload {HOST}/libstdbuf.so "
                     f"{HOST}/dpdk-testpmd {EAL} "
                     f"--lcores=0@0,1@0 -d {HOST}/{DRIVER.name} --vdev net_sluice0,device={CARD} "
                     f"-- {' '.join(OPTIONS)}") as job:
        job.expect("testpmd>")
        started = Testpmd(write, lambda: job.output)
        with network.entered():
            started.wire = Wire("wire")
        with started.wire.socket:
            yield started
        write("quit\n")
        job.check()


def test_the_c_tests_pass(guest):
    output = guest.run(f"SLUICE_TEST_DEVICE={LOOPED_CARD} {AS_ON_HOST} {HOST}/sluice-test-ethdev "
                       f"{EAL} -l 0 --", timeout=600)
    assert len(re.findall(r"\[ +OK \]", output)) > 3 * output.count("skipped: ")
