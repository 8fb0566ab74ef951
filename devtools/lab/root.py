# SPDX-License-Identifier: BSD-3-Clause
"""The Debian root: its QEMU, and the files that boot it."""

import functools
import hashlib
import lzma
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Callable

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


def _unpack_kernel(target: Path) -> None:
    """A guest takes seconds to do this. The offsets are those of Linux's x86 boot protocol."""
    image = next(root().glob("boot/vmlinuz-*")).read_bytes()
    setup_sectors = image[0x1f1]
    offset, length = struct.unpack_from("<II", image, 0x248)
    # The payload ends with four bytes that give its unpacked size.
    payload = image[(setup_sectors + 1) * 512 + offset:][:length - 4]
    subprocess.run(["zstd", "--decompress", "--quiet", "-o", target], input=payload, check=True,
                   timeout=60)


def _cached(name: str, make: Callable[[Path], None]) -> Path:
    recipe = (LAB / "guest/init").read_bytes() + Path(__file__).read_bytes()
    path = Path(f"{root()}.{name}-{hashlib.sha256(recipe).hexdigest()[:12]}")
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch) / name)
            (Path(scratch) / name).rename(path)
    return path


@functools.cache
def boot_files() -> tuple[Path, Path]:
    """The kernel and the initramfs, which are cached beside the root."""
    return _cached("vmlinux", _unpack_kernel), _cached("initrd", _pack_initrd)
