# SPDX-License-Identifier: BSD-3-Clause
"""The obstacles that it takes a reboot to make. One sluice-nic, a PF, serves both boots."""

import pytest

from lab.machine import Machine, vfio_user_address

CARD = vfio_user_address(0)


@pytest.fixture(scope="module")
def card(guest_build, start_nic):
    return start_nic("--pf")


def test_no_iommu_is_named(card, boot):
    with boot(Machine(vfio_user=[card.socket])) as guest:
        message = guest.run_failing(f"sluice-info --device {CARD}")
        refusal = guest.run_failing(f"modprobe vfio; sluice-info --device {CARD},vfio=noiommu")
    assert "no IOMMU" in message and "intel_iommu=on" in message
    assert "CONFIG_VFIO_NOIOMMU" in refusal or "enable_unsafe_noiommu_mode" in refusal


def test_no_interrupt_remapping_is_named(card, boot):
    with boot(Machine(iommu=True, hugepages=160, kernel_arguments="intremap=off",
                      vfio_user=[card.socket])) as guest:
        message = guest.run_failing(f"bind-driver vfio-pci {CARD}; sluice-info --device {CARD}")
        assert "does not remap interrupts" in message
        guest.run(message.split('run "')[1].split('"')[0].replace("sudo ", ""))
        guest.run(f"sluice-info --device {CARD} --selftest")
