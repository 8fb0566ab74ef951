# SPDX-License-Identifier: BSD-3-Clause
"""Runs the two ends of interop/peer.c: Sluice on the host, and libibverbs in a guest."""

import re
from dataclasses import dataclass

from lab.process import wait_until
from lab.programs import af_packet, host_program

VERBS_PEER = "app/test/lab/interop/verbs-interop"
SLUICE_MAC = "02:00:00:00:03:01"

RELIABLE = ["send", "send_imm", "send_rnr", "write", "write_imm", "read", "compare_swap",
            "fetch_add"]
WINDOWS = ["write_window_1", "read_window_1", "write_window_2", "read_window_2", "send_invalidate"]
OPERATIONS = {"rc": RELIABLE + WINDOWS, "uc": ["send", "send_imm", "write", "write_imm"],
              "ud": ["send", "send_imm"], "xrc": RELIABLE, "dc": RELIABLE}
RC_WITHOUT_LOSS = ["atomic_write", "flush_range", "flush_region", "flush_between_atomic_writes"]


@dataclass(frozen=True)
class Link:
    interface: str  # of the host
    sluice: str
    linux: str
    linux_device: str
    linux_mac: str
    prefix: str = ""  # runs a command in the guest's namespace of that device


def gid(address):
    return address if ":" in address else f"::ffff:{address}"


def exchange(network, guest, link, transport, mtu=1024, ack_timeout=20, loss=0):
    """Runs every operation both ways. Gives the software HCA's counters, and its end's output."""
    folder = guest.share / f"meeting{len(list(guest.share.iterdir()))}"
    folder.mkdir()
    device = (f"soft,port=[{af_packet(link.interface)}],mac={SLUICE_MAC},ip={link.sluice},"
              f"mtu={mtu},loss={loss}")
    common = f"{mtu} {ack_timeout} {loss} {transport}"
    linux = guest.start(f"exec {link.prefix} /src/build-lab/{VERBS_PEER} {folder.name} 1 "
                        f"{link.linux_device} {gid(link.linux)} {SLUICE_MAC} {common}")
    sluice = network.start([host_program("test/lab/interop/sluice-interop"), folder, 0, device,
                            gid(link.sluice), link.linux_mac, *common.split()])
    with linux, sluice:
        wait_until(lambda: linux.poll() or sluice.poll() or linux.poll() == sluice.poll() == 0, 600)
        assert (linux.poll(), sluice.poll()) == (0, 0), \
            f"Linux:\n{linux.output}\nSluice:\n{sluice.output}"
    operations = OPERATIONS[transport] + (RC_WITHOUT_LOSS if transport == "rc" and not loss else [])
    for end in linux, sluice:
        for role in "requester", "responder":
            assert re.findall(rf"^passed (\w+) as {role}$", end.output, re.M) == operations
    assert guest.kernel_trouble() == []
    counters = {name: int(value)
                for name, value in re.findall(r"^counter (\w+) (\d+)$", sluice.output, re.M)}
    assert counters["drop_icrc"] == counters["drop_malformed"] == 0
    return counters, sluice.output
