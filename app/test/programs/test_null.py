# SPDX-License-Identifier: BSD-3-Clause
"""Every exported control call refuses NULL in words, and destroying NULL does nothing."""

import errno
import json
import re
import sys

import pytest

from programs import BUILD, ROOT, run

LIBRARY = BUILD / "lib/libsluice.so"
# The data path, and what has a meaning for NULL.
EXEMPT = set("""check_send check_recv cq_skip qp_retire port_take grh_parse qpg_receive ethq_send
    ethq_receive ethq_check frames_send frames_receive flush flush_all atomic_write task_post
    group_poll cm_poll neigh_poll device_list local_mac eal_init""".split())
SILENT = {"neigh_resolve", "neigh_path_mtu"}
ENDINGS = ("destroy", "close", "deregister", "release", "unlisten")
CALL_EACH = """
import ctypes, json, sys
library = ctypes.CDLL(sys.argv[1])
library.sluice_last_error.restype = ctypes.c_char_p
for name in sys.argv[2:]:
    print(name, file=sys.stderr, flush=True)
    before = library.sluice_last_error()
    result = library["sluice_" + name](*[None] * 8)
    print(json.dumps([name, result, library.sluice_last_error() != before]))
    library.sluice_gid_parse(b"not an address", ctypes.create_string_buffer(16))
"""


def test_null_is_refused_or_ignored():
    if "san.so" in run("readelf", "--dynamic", LIBRARY).stdout:
        pytest.skip("Python cannot load a sanitized library")
    names = set(re.findall(r"^sluice_(\w+): int \(", (ROOT / "lib/abi.txt").read_text(), re.M))
    assert EXEMPT < names
    done = run(sys.executable, "-c", CALL_EACH, LIBRARY, *sorted(names - EXEMPT))
    assert done.returncode == 0, done.stderr[-200:]
    outcomes = {name: rest for name, *rest in map(json.loads, done.stdout.splitlines())}
    assert outcomes == {name: [0, False] if name.endswith(ENDINGS)
                        else [-errno.EINVAL, name not in SILENT] for name in names - EXEMPT}
