# SPDX-License-Identifier: BSD-3-Clause
import os
import tempfile
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

pytest.register_assert_rewrite("programs")

from programs import has_disk  # noqa: E402


def pytest_collection_modifyitems(items):
    """For devtools/test.sh NAME. Large files go first, so that the workers end together."""
    pattern = os.environ.get("SLUICE_TEST_NAME", "*")
    items[:] = [item for item in items if fnmatchcase(item.originalname, pattern)
                or fnmatchcase(item.originalname, f"test_{pattern}")]
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (-sizes[item.path], item.path))


@pytest.fixture
def short_tmp(monkeypatch):
    """An empty $TMPDIR whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


@pytest.fixture
def disk_folder():
    """An empty folder whose files can persist."""
    if not has_disk():
        pytest.skip("/var/tmp is not on a disk")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)
