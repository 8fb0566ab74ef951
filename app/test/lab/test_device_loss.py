# SPDX-License-Identifier: BSD-3-Clause
"""A card that stops answering. Killing sluice-nic cannot show it, as QEMU then aborts."""

import signal

from lab.machine import Machine, vfio_user_address

CARD = vfio_user_address(0)


def test_a_silent_card_gives_an_event_and_errors(guest_build, start_nic, boot):
    card = start_nic()
    guest = boot(Machine(iommu=True, hugepages=160, vfio_user=[card.socket],
                         vfio_user_timeout_ms=3000))
    driver = guest.start(f"bind-driver vfio-pci {CARD}\n"
                         f"SLUICE_TEST_DEVICE={CARD} exec test_vfio_driver loss")
    driver.expect("^ready")
    # Else Linux would reset the silent card at close, and wait a minute for it to come back.
    guest.run(f"echo >/sys/bus/pci/devices/{CARD}/reset_method")
    card.process.send_signal(signal.SIGSTOP)
    driver.expect("^noticed")
    # Else QEMU would wait out its timeout on each of the kernel's many accesses at close.
    card.process.send_signal(signal.SIGCONT)
    assert "has failed" in driver.check()
