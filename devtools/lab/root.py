# SPDX-License-Identifier: BSD-3-Clause
"""The Debian root: its QEMU, and the files that boot it."""

import functools
import hashlib
import lzma
import shutil
import subprocess
import tempfile
from pathlib import Path

from .process import Command, LabError

LAB = Path(__file__).resolve().parent
CHECKOUT = LAB.parent.parent
# What it takes to mount the root, in the order of loading.
BOOT_MODULES = ("netfs", "9pnet", "9pnet_virtio", "9p", "overlay")


@functools.cache
def root() -> Path:
    """Builds the root if it is not cached."""
    result = subprocess.run([LAB / "build-root"], stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise LabError("the root could not be built: see above")
    return Path(result.stdout.strip())


def qemu() -> Command:
    """The root's QEMU, run on its own libraries so that it needs no chroot."""
    libraries = root() / "usr/lib/x86_64-linux-gnu"
    return ["env", f"QEMU_MODULE_DIR={libraries}/qemu", libraries / "ld-linux-x86-64.so.2",
            "--library-path", libraries, root() / "usr/bin/qemu-system-x86_64",
            "-L", root() / "usr/share/qemu", "-L", root() / "usr/share/seabios"]


def _pack_initrd(target: Path) -> None:
    busybox = root() / "usr/bin/busybox"
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        shutil.copy(busybox, tree)
        shutil.copy(LAB / "guest/init", tree)
        for position, module in enumerate(BOOT_MODULES):
            packed = next(root().glob(f"usr/lib/modules/*/kernel/**/{module}.ko.xz"))
            (tree / f"{position}-{module}.ko").write_bytes(lzma.decompress(packed.read_bytes()))
        names = "".join(f"{path.name}\n" for path in tree.iterdir())
        with target.open("wb") as archive:
            subprocess.run([busybox, "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=tree,
                           stdout=archive, stderr=subprocess.DEVNULL, check=True, timeout=60)


@functools.cache
def boot_files() -> tuple[Path, Path]:
    """The kernel, and the initramfs, which is cached beside the root."""
    recipe = (LAB / "guest/init").read_bytes() + Path(__file__).read_bytes()
    initrd = Path(f"{root()}.initrd-{hashlib.sha256(recipe).hexdigest()[:12]}")
    if not initrd.exists():
        with tempfile.TemporaryDirectory(dir=initrd.parent) as scratch:
            _pack_initrd(Path(scratch) / "initrd")
            (Path(scratch) / "initrd").rename(initrd)
    return next(root().glob("boot/vmlinuz-*")), initrd
