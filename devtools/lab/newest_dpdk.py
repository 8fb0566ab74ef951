# SPDX-License-Identifier: BSD-3-Clause
"""The newest DPDK that Debian packages, unpacked into build-newest/ for the lab's root to use."""

import re
import shutil
import tempfile
from pathlib import Path

from .archive import Archive
from .process import LabError, run
from .root import CHECKOUT, LAB

# A package reaches every other suite through one of these.
SUITES = ("unstable", "experimental")
FOLDER = "build-newest"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
# Of DPDK's drivers, those that the C tests use.
DRIVERS = "bus-(pci|vdev)|mempool-(ring|stack)|net-(memif|null|ring)"
# Says why, if the source package with the headers for net_sluice could not be had.
NO_SDK = CHECKOUT / FOLDER / "no-sdk"


class NewestDpdk:
    """Raises LabError if it cannot be fetched, or needs more than the root has."""

    def __init__(self) -> None:
        folder = CHECKOUT / FOLDER
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="sluice-apt-") as scratch:
            archive = Archive(Path(scratch), SUITES, "amd64")
            self.version = archive.newest_version("libdpdk-dev")
            stamp = folder / "version"
            if not stamp.exists() or stamp.read_text() != self.version:
                shutil.rmtree(folder)
                folder.mkdir()
                self._unpack(archive, folder / "dpdk")
                stamp.write_text(self.version)
        self.release = tuple(int(part) for part in re.findall(r"\d+", self.version)[:2])
        self.run("pkg-config --cflags --libs libdpdk")
        self.run(f"! ldd -r {FOLDER}/dpdk/{LIBRARIES}/librte_*.so.*.* 2>&1"
                 " | grep -E 'not found|undefined symbol: [^r]'")

    def _unpack(self, archive: Archive, target: Path) -> None:
        headers = f"libdpdk-dev={self.version}"
        archive.unpack([headers], target)
        for path in (target / LIBRARIES).glob("pkgconfig/*.pc"):
            path.write_text(path.read_text().replace("prefix=/usr",
                                                     f"prefix=/src/{FOLDER}/dpdk/usr"))
        linked = re.findall(r"-lrte_(\w+)",
                            (target / LIBRARIES / "pkgconfig/libdpdk-libs.pc").read_text())
        wanted = re.compile(rf"librte-({'|'.join(linked).replace('_', '-')}|{DRIVERS})[\d.]+")
        archive.unpack([f"{name}={self.version}" for name in archive.dependencies(headers)
                        if wanted.fullmatch(name)], target)
        try:
            run([CHECKOUT / "devtools/sdk.sh", "--unpack",
                 archive.upstream_tarball("dpdk", self.version), target / "usr/include/dpdk"])
        except LabError as error:
            NO_SDK.write_text(str(error).partition("\n")[2])

    @staticmethod
    def run(script: str, timeout: float = 1800) -> str:
        """In the root. The EAL has its plug-ins' folder built in, so that one is mounted over."""
        libraries = f"/src/{FOLDER}/dpdk/{LIBRARIES}"
        return run([LAB / "enter", f"PKG_CONFIG_PATH={libraries}/pkgconfig",
                    f"LD_LIBRARY_PATH={libraries}", "bash", "-ec",
                    f"mount --bind {libraries}/dpdk /{LIBRARIES}/dpdk\n{script}"], timeout)

    def build(self) -> None:
        """Everything, at the optimisation level that compiles soonest."""
        self.run(f"[ -e {FOLDER}/build/build.ninja ] || meson setup {FOLDER}/build -Dwerror=true"
                 " -Dtests=enabled -Ddocs=disabled -Ddebug=false -Doptimization=0\n"
                 f"ninja --quiet -C {FOLDER}/build")
