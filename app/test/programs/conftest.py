# SPDX-License-Identifier: BSD-3-Clause
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("programs")


@pytest.fixture
def short_tmp(monkeypatch):
    """An empty $TMPDIR whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)
