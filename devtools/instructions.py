#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Instructions for each WRITE, of Sluice and of rdma-core, as callgrind counts them in a guest.

Run by itself, it prints posting and polling apart, and leaves the profiles in the folder given.
"""

import functools
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from measures import GUEST_CARD, LAB_BUILD_SECONDS, Measure, MeasureError, results_of

LAB = Path(__file__).resolve().parent / "lab"
STACKS = ("sluice", "verbs")
STEPS = ("post", "poll")

# Symbols are bound at the start, so that no call pays for it. rdma-core is spared its locks, the
# copy to BlueFlame and the stalls of its polling. --legacy-mem keeps small the range of addresses
# that DPDK reserves under valgrind.
SCRIPT = f"""set -e
count() {{
    LD_BIND_NOW=1 valgrind -q --tool=callgrind --toggle-collect='counted_*' --dump-instr=yes \\
        --compress-strings=no --callgrind-out-file=$1.profile writes-by-"$@" >$1.cases
}}
bind-driver vfio-pci {GUEST_CARD}
count sluice --legacy-mem -m 64 --no-pci --iova-mode=va -- {GUEST_CARD},ip=192.0.2.1/24
bind-driver mlx5_core {GUEST_CARD}
modprobe mlx5_ib
ip link set lo up
ip address add 192.0.2.1/24 dev eth0
ip link set eth0 up
timeout 120 sh -c 'until ibv_devinfo -v | grep -q ::ffff:192.0.2.1; do sleep 0.2; done'
MLX5_SINGLE_THREADED=1 MLX5_SHUT_UP_BF=1 MLX5_STALL_CQ_POLL=0 count verbs mlx5_0
"""

Counts = dict[str, dict[str, float]]  # by case, and then by step


def inclusive_costs(profile: str) -> Counter[str]:
    """Under each function are lines for its own instructions, and lines for its calls'."""
    costs: Counter[str] = Counter()
    function = ""
    for line in profile.splitlines():
        if line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif re.match(r"[-+*\d]", line):
            costs[function] += int(line.split()[-1])
    return costs


def for_each_write(profile: str, output: str) -> Counts:
    costs = inclusive_costs(profile)
    counts = {case: {step: costs[f"counted_{step}_{case}"] / int(writes) for step in STEPS}
              for case, writes in re.findall(r"^case (\w+): (\d+) WRITEs", output, re.MULTILINE)}
    if not counts or not all(all(steps.values()) for steps in counts.values()):
        raise MeasureError(f"callgrind counted nothing for some of the cases: {counts}")
    if any("pthread_spin" in function for function in +costs):
        raise MeasureError("a lock was counted, so this is not the stack at its best")
    return counts


def count_in_guest(folder: Path) -> dict[str, Counts]:
    results_of([str(LAB / "build"), *(f"app/test/lab/writes-by-{stack}" for stack in STACKS)],
               LAB_BUILD_SECONDS)
    results_of([str(LAB / "run"), "--iommu", "--hugepages", "64", "--sluice-nic",
                "soft,profile=connectx", "--timeout", "900", "--keep", str(folder), "-c", SCRIPT],
               LAB_BUILD_SECONDS)
    share = folder / "share"
    return {stack: for_each_write((share / f"{stack}.profile").read_text(),
                                  (share / f"{stack}.cases").read_text()) for stack in STACKS}


@functools.cache
def counted() -> dict[str, Counts]:
    with tempfile.TemporaryDirectory() as folder:
        return count_in_guest(Path(folder, "guest"))


def instructions(stack: str, case: str) -> Measure:
    """For a case of app/test/lab/writes.h. One guest counts them all."""
    return lambda _: sum(counted()[stack][case].values())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} NEW-FOLDER")
    for name, cases in count_in_guest(Path(sys.argv[1])).items():
        for each, parts in cases.items():
            print(f"{name:7} {each:12}", *(f"{step} {parts[step]:6.1f}" for step in STEPS))
