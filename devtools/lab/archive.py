# SPDX-License-Identifier: BSD-3-Clause
"""Debian's packages for any suite and architecture, unpacked and never installed."""

import os
import pwd
import re
import subprocess
from pathlib import Path
from typing import Sequence

from .process import LabError, run

FETCH_TIMEOUT = 600


def debian_mirror() -> str:
    """The same that build-root uses."""
    found = os.environ.get("SLUICE_LAB_MIRROR", "").split() or run(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian",
         "Identifier: Packages"]).split()
    if not found:
        raise LabError("apt's sources name no Debian mirror: set SLUICE_LAB_MIRROR to one")
    return found[0]


class Archive:
    """An apt whose state is all in `folder`. It checks signatures with the machine's keys."""

    def __init__(self, folder: Path, suites: Sequence[str], architecture: str) -> None:
        self.folder = folder
        self.suites = suites
        for name in ("lists/partial", "archives/partial", "none"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        self.options = [f"-o{name}={value}" for name, value in {
            "APT::Architecture": architecture, "APT::Architectures": architecture,
            "APT::Sandbox::User": pwd.getpwuid(os.getuid()).pw_name,
            "Acquire::Retries": 3, "Acquire::Languages": "none",
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "none",
            "Dir::State::Lists": folder / "lists", "Dir::State::status": folder / "status",
            "Dir::State::extended_states": folder / "extended_states",
            "Dir::Cache": folder, "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Cache::srcpkgcache": "",
        }.items()]
        self._update("deb")

    def _apt(self, program: str, *arguments: str) -> str:
        try:
            return run(["env", "-C", self.folder, "LC_ALL=C", program, *self.options, *arguments],
                       FETCH_TIMEOUT)
        except subprocess.TimeoutExpired:
            raise LabError(f"{program} {arguments[0]} took over {FETCH_TIMEOUT} s") from None

    def _update(self, kind: str) -> None:
        mirror = debian_mirror()
        (self.folder / "sources.list").write_text(
            "".join(f"{kind} {mirror} {suite} main\n" for suite in self.suites))
        self._apt("apt-get", "update", "-qq", "--error-on=any")

    def newest_version(self, package: str) -> str:
        """apt lists the highest first."""
        found = re.search(r"\| *(\S+) *\|", self._apt("apt-cache", "madison", package))
        if found is None:
            raise LabError(f"there is no {package} in {' or '.join(self.suites)}")
        return found[1]

    def dependencies(self, package: str) -> list[str]:
        return re.findall(r" Depends: (\S+)", self._apt("apt-cache", "depends", package))

    def unpack(self, packages: Sequence[str], target: Path) -> None:
        self._apt("apt-get", "download", "-qq", *packages)
        self._unpack_all(self.folder, target)

    def unpack_with_dependencies(self, packages: Sequence[str], target: Path) -> None:
        self._apt("apt-get", "install", "-qq", "--download-only", "--no-install-recommends",
                  *packages)
        self._unpack_all(self.folder / "archives", target)

    @staticmethod
    def _unpack_all(folder: Path, target: Path) -> None:
        for package in sorted(folder.glob("*.deb")):
            run(["dpkg-deb", "--extract", package, target])
            package.unlink()

    def upstream_tarball(self, source: str, version: str) -> Path:
        """No binary package can be fetched after this."""
        self._update("deb-src")
        self._apt("apt-get", "source", "-qq", "--tar-only", f"{source}={version}")
        found = list(self.folder.glob(f"{source}_*.orig.tar.?z"))
        if not found:
            raise LabError(f"the source package {source} {version} has no upstream tarball")
        return found[0]
