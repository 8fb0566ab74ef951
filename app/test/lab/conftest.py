# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures for tests that need a guest. doc/internals/lab.md shows how to use them."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Callable, Iterator

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "devtools"))

from lab.machine import Machine  # noqa: E402
from lab.network import Network  # noqa: E402
from lab.programs import SluiceNic, build_for_guests  # noqa: E402
from lab.vm import Guest  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def needs_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("the lab needs root, for chroot and network namespaces")


@pytest.fixture(scope="session")
def guest_build() -> None:
    """Puts Sluice's programs and C tests on the PATH of the guests that boot after it."""
    build_for_guests()


@pytest.fixture(scope="module")
def network(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Network]:
    with Network(tmp_path_factory.mktemp("host")) as made:
        yield made


@pytest.fixture(scope="module")
def start_nic(network: Network) -> Iterator[Callable[..., SluiceNic]]:
    """start_nic(OPTION...) gives a sluice-nic, which must end cleanly with the module."""
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(SluiceNic(network, options))


@pytest.fixture(scope="module")
def boot(network: Network, start_nic: Callable[..., SluiceNic],
         tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[Machine], Guest]]:
    """boot(Machine(...)) gives a guest. It ends with the module, before its sluice-nic does."""
    with ExitStack() as stack:
        yield lambda machine: stack.enter_context(
            Guest(machine, tmp_path_factory.mktemp("guest"), network))
