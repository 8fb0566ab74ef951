# SPDX-License-Identifier: BSD-3-Clause
"""A cross build for arm64 in build-arm64/, whose programs run under qemu-user."""

import hashlib
import inspect
import os
import platform
import shutil
import tempfile
from pathlib import Path

from .archive import Archive
from .process import run
from .root import CHECKOUT

TRIPLET = "aarch64-linux-gnu"
BUILD = CHECKOUT / "build-arm64"
PACKAGES = ("libc6-dev", "libdpdk-dev", "libcmocka-dev", "libisal-dev", "libjson-c-dev",
            "libibverbs-dev", "librdmacm-dev")
PAGE_BYTES = 65536


def _unpack(suite: str, target: Path, scratch: Path) -> None:
    Archive(scratch, [suite], "arm64").unpack_with_dependencies(PACKAGES, target)
    # As on an installed system, /lib is /usr/lib.
    if not (target / "lib").is_symlink():
        if (target / "lib").exists():
            run(["cp", "-a", target / "lib", target / "usr"])
            shutil.rmtree(target / "lib")
        (target / "lib").symlink_to("usr/lib")
    # An absolute link would lead to the host's own files.
    for link in (target / "usr/lib").rglob("*"):
        if link.is_symlink() and (points_to := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(target / points_to.relative_to("/"), link.parent))
    # The EAL loads every plug-in at each start, which takes seconds under emulation.
    for plugin in target.glob(f"usr/lib/{TRIPLET}/dpdk/pmds-*/*"):
        if not plugin.name.startswith(("librte_bus_pci.", "librte_bus_vdev.", "librte_net_null.",
                                       "librte_mempool_ring.", "librte_net_ring.")):
            plugin.unlink()
    # qemu-user takes the part of a large page that lies past the end of its file to be unmapped,
    # and a library has variables there.
    for library in (target / "usr/lib").rglob("*.so.*"):
        if library.is_file() and not library.is_symlink():
            os.truncate(library, library.stat().st_size + -library.stat().st_size % PAGE_BYTES)


def sysroot() -> Path:
    """The arm64 libraries of the host's own Debian release, which its cross compiler fits."""
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluice"
    recipe = hashlib.sha256(f"{PACKAGES}{inspect.getsource(_unpack)}".encode()).hexdigest()[:12]
    path = cache / f"arm64-{suite}-{recipe}"
    cache.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=cache, prefix="arm64.") as scratch:
            _unpack(suite, Path(scratch) / "root", Path(scratch) / "apt")
            if not path.exists():
                (Path(scratch) / "root").rename(path)
    return path


def emulator(cpu: str = "neoverse-n1") -> list[str]:
    return ["qemu-aarch64", "-L", str(sysroot()), "-cpu", cpu, "-p", str(PAGE_BYTES)]


def _cross_file() -> str:
    root = sysroot()
    compiler = ["ccache"] * bool(shutil.which("ccache")) + [f"{TRIPLET}-gcc", f"--sysroot={root}"]
    tools = "\n".join(f"{name} = '{TRIPLET}-{name}'" for name in ("ar", "nm", "objdump", "strip"))
    return f"""[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'armv8-a'
endian = 'little'

[binaries]
c = {compiler}
{tools}
pkgconfig = 'pkg-config'
exe_wrapper = {emulator()}

[properties]
sys_root = '{root}'
pkg_config_libdir = ['{root}/usr/lib/{TRIPLET}/pkgconfig', '{root}/usr/share/pkgconfig']
"""


def build(*targets: str) -> None:
    """At -O1, the least at which the build checks that post and poll take no lock."""
    cross_file = BUILD / "cross.ini"
    text = _cross_file()
    if not (BUILD / "build.ninja").exists() or cross_file.read_text() != text:
        shutil.rmtree(BUILD, ignore_errors=True)
        BUILD.mkdir()
        cross_file.write_text(text)
        run(["meson", "setup", BUILD, CHECKOUT, "--cross-file", cross_file, "-Dwerror=true",
             "-Dtests=enabled", "-Ddocs=disabled", "-Ddebug=false", "-Doptimization=1"], 600)
    run(["env", "CCACHE_DEPEND=1", "ninja", "--quiet", "-C", BUILD, *targets], 1800)
