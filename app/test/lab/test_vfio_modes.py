# SPDX-License-Identifier: BSD-3-Clause
"""iommufd and no-IOMMU mode, on the modules that devtools/lab/build-vfio makes."""

import json
import re

import pytest

from lab.machine import Machine, vfio_user_address
from lab.programs import af_packet, host_program
from lab.root import CHECKOUT

pytestmark = pytest.mark.skipif(
    not any(CHECKOUT.glob("build-vfio/*/vfio.ko")),
    reason="Debian's kernel has neither mode: devtools/lab/build-vfio builds modules that do")

CARD, OTHER_CARD = vfio_user_address(0), vfio_user_address(1)
LOAD = ("modprobe irqbypass; for name in iommufd vfio vfio_iommu_type1 vfio-pci-core vfio-pci; do "
        "insmod /src/build-vfio/$(uname -r)/$name.ko; done")
FIXED_PAGES = "--legacy-mem --iova-mode=pa -m 192 --no-pci --no-telemetry --huge-unlink --"
AS_NOBODY = "setpriv --reuid nobody --regid nogroup --clear-groups"


@pytest.fixture(scope="module")
def cards(guest_build, network, start_nic):
    network.veth("card", "peer", mtu=9000)
    return [start_nic("--port", af_packet("card")).socket, start_nic().socket]


def check_selftest(guest, eal, device):
    output = guest.run(f"sluice-info {eal} --selftest --json --device {device} 2>log || cat log")
    results = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert [each["feature"] for each in results if each["result"] != "passed"] == ["flush_persist"]


def check_traffic(guest, network, eal, device):
    with network.start([host_program("sluice-bench"), "--port", af_packet("peer"), "--ip",
                        "192.0.2.1/24", "--listen", "192.0.2.1"]) as server:
        output = guest.run(f"sluice-bench {eal} read_bw --device {device} --ip 192.0.2.2/24 "
                           "--connect 192.0.2.1 --size 70001 --count 40 --depth 4 --verify --json")
        server.check()
    assert '"verified": true' in output and '"errors": 0' in output


def test_iommufd(cards, network, boot):
    with boot(Machine(iommu=True, hugepages=160, vfio_user=cards)) as guest:
        guest.run(f"rmmod vfio_pci vfio_pci_core vfio_iommu_type1 vfio; {LOAD}")
        guest.run(f"bind-driver vfio-pci {CARD} {OTHER_CARD}")
        assert "PASSED" in guest.run(f"test_vfio_bus {CARD} {OTHER_CARD} iommufd")
        assert "PASSED" in guest.run(
            f"SLUICE_TEST_DEVICE={CARD},vfio=iommufd test_vfio_driver interrupts")
        check_selftest(guest, "", f"{CARD},vfio=iommufd")
        info = f"sluice-info --device {CARD},vfio=iommufd"
        assert "is in use" in guest.run_failing(
            f"exec 5<>/dev/vfio/$(basename $(readlink /sys/bus/pci/devices/{CARD}/iommu_group)); "
            + info)
        assert "is in use" in guest.run(
            f"sluice-bench --listen 192.0.2.2 --ip 192.0.2.2/24 --device {CARD},vfio=iommufd & "
            "until grep -q 'VmPin:.*[1-9]' /proc/$!/status; do sleep 0.2; done; "
            f"{info} || true; kill -9 $!; wait")

        # As in a container that is given only the nodes of iommufd.
        guest.run("rm /dev/vfio/vfio /dev/vfio/[0-9]*")
        check_traffic(guest, network, "", CARD)
        info = f"ulimit -l 262144; {AS_NOBODY} sluice-info --device {CARD}"
        for node in "/dev/iommu", "/dev/vfio/devices/vfio0":
            message = guest.run_failing(info)
            assert f"no permission for {node}" in message
            guest.run(re.search(r'run "sudo (.*?)"', message)[1])
        guest.run(info)
        assert guest.kernel_trouble() == []


def test_no_iommu(cards, network, boot):
    device = f"{CARD},vfio=noiommu"
    with boot(Machine(hugepages=160, vfio_user=cards[:1])) as guest:
        guest.run(LOAD)
        message = guest.run_failing(f"sluice-info --device {device}")
        guest.run(re.search(r'run "(.*?)"', message)[1].replace("sudo ", "")
                  .split(" && dpdk-devbind")[0] + f"; bind-driver vfio-pci {CARD}")
        assert "vfio=noiommu" in guest.run_failing(f"sluice-info {FIXED_PAGES} --device {CARD}")
        for eal in "", "--iova-mode=pa --no-pci --in-memory --", FIXED_PAGES.replace("=pa", "=va"):
            assert "--legacy-mem" in guest.run_failing(f"sluice-info {eal} --device {device}")
        check_selftest(guest, FIXED_PAGES, device)
        check_traffic(guest, network, FIXED_PAGES, device)
        assert "nothing else stays pinned" in guest.run_failing(
            f"SLUICE_TEST_VERBOSE=1 SLUICE_TEST_DEVICE={device} test_vfio_driver {FIXED_PAGES} "
            "interrupts")
        assert guest.kernel_trouble() == []
