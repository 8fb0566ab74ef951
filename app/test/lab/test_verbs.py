# SPDX-License-Identifier: BSD-3-Clause
"""sluice-run on Debian 13's rdma-core, on the host's kernel and as a plain user."""

import re

from lab.process import run
from lab.root import LAB

ON_SOFT_ROCE = 102
PLAIN_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def test_rdma_cores_suite(guest_build):
    output = run([LAB / "enter", *PLAIN_USER, "env", "PATH=/src/app/test/verbs/bin:/usr/bin",
                  "build-lab/app/sluice-run", "--link", "/tmp/link", "app/test/rdma_core_suite.py",
                  "--expected", "app/test/verbs/suite_failures.txt", "--dev", "sluice0",
                  "--gid", "1"], timeout=1200)
    print(output.splitlines()[-1])
    assert int(re.search(r"^(\d+) passed, ", output, re.M)[1]) > ON_SOFT_ROCE


def test_debians_programs_and_ours(guest_build):
    run([LAB / "enter", "python3", "-m", "pytest", "-q", "-p", "no:cacheprovider",
         "app/test/programs/test_verbs.py"], timeout=1200)
