# SPDX-License-Identifier: BSD-3-Clause
"""A guest's hardware, and the QEMU arguments that give it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

NIC_SLOT = 0x08
VFIO_USER_SLOT = 0x10
DISK_SLOT = 0x18

# Each model's QEMU device. The legacy virtio interface would go round the IOMMU.
NIC_MODELS = {
    "virtio": "virtio-net-pci",
    "virtio-iommu": "virtio-net-pci,disable-legacy=on,iommu_platform=on",
    "igb": "igb",
    "e1000e": "e1000e",
}


def nic_address(index: int) -> str:
    return f"0000:00:{NIC_SLOT + index:02x}.0"


def nic_mac(index: int) -> str:
    return f"02:00:00:00:01:{index:02x}"


def vfio_user_address(index: int) -> str:
    return f"0000:00:{VFIO_USER_SLOT + index:02x}.0"


def escaped(path: Path) -> str:
    """A path as the value of a QEMU option."""
    return str(path).replace(",", ",,")


@dataclass(frozen=True)
class TapNic:
    """An ordinary NIC. The guest's virtio NICs come up as eth0, eth1...; others have no driver."""

    tap: str
    model: str = "virtio"
    mac: str = ""  # nic_mac() of its position, if empty


@dataclass(frozen=True)
class Machine:
    cpus: int = 1
    memory_mib: int = 1024
    iommu: bool = False
    hugepages: int = 0  # of 2 MiB
    vfio_user: Sequence[Path] = ()  # sockets; the devices are at vfio_user_address()
    vfio_user_timeout_ms: int = 60000  # after which QEMU reads a silent device as all ones
    nics: Sequence[TapNic] = ()  # at nic_address()
    disks: Sequence[Path] = ()  # raw images: /dev/vda, /dev/vdb...
    kernel_arguments: str = ""
    qemu_arguments: Sequence[str] = ()

    def kernel_command_line(self) -> str:
        # The hardening and the start-up work that are turned off are slow under emulation.
        return ("console=ttyS0 loglevel=5 panic=-1 mitigations=off no_timer_check tsc=reliable "
                "nosoftlockup cryptomgr.notests log_buf_len=4M rodata=off "
                "initcall_blacklist=jent_mod_init,trace_eval_init "
                f"intel_iommu={'on' if self.iommu else 'off'} hugepages={self.hugepages} "
                + self.kernel_arguments)

    def modules(self) -> list[str]:
        """What the guest loads at boot. It has no udev, so nothing else binds by itself."""
        wanted = {"virtio_net": any(nic.model.startswith("virtio") for nic in self.nics),
                  "virtio_blk": bool(self.disks),
                  "vfio-pci": self.iommu, "vfio_iommu_type1": self.iommu}
        return [module for module, needed in wanted.items() if needed]

    def arguments(self) -> list[str]:
        # Only a vfio-user device needs memory that is shared, and so has no huge pages on the host.
        memory = "memory-backend-memfd,share=on" if self.vfio_user else "memory-backend-ram"
        # With five levels of page tables, each miss of the emulated TLB costs more.
        words = ["-accel", "tcg", "-cpu", "max,la57=off", "-smp", str(self.cpus),
                 "-machine", "q35,memory-backend=ram,sata=off,smbus=off,i8042=off",
                 "-object", f"{memory},id=ram,size={self.memory_mib}M",
                 "-nodefaults", "-display", "none", "-nic", "none"]
        if self.iommu:
            # As on desktop processors, a heap or stack address does not fit this IOMMU.
            words += ["-device", "intel-iommu,intremap=on,caching-mode=on,aw-bits=39"]
        for index, nic in enumerate(self.nics):
            words += ["-netdev", f"tap,id=n{index},ifname={nic.tap},script=no,downscript=no",
                      "-device", f"{NIC_MODELS[nic.model]},netdev=n{index},romfile=,"
                      f"mac={nic.mac or nic_mac(index)},addr={NIC_SLOT + index:x}"]
        for index, socket in enumerate(self.vfio_user):
            words += ["-device", json.dumps({
                "driver": "vfio-user-pci", "addr": f"{VFIO_USER_SLOT + index:x}.0",
                "multifunction": True, "socket": {"type": "unix", "path": str(socket)},
                "x-msg-timeout": self.vfio_user_timeout_ms})]
        for index, image in enumerate(self.disks):
            words += ["-drive", f"if=none,id=d{index},format=raw,file={escaped(image)}",
                      "-device", f"virtio-blk-pci,drive=d{index},addr={DISK_SLOT + index:x}"]
        return words + list(self.qemu_arguments)
