# SPDX-License-Identifier: BSD-3-Clause
"""RoCEv2 as outside tools see it."""

from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether

(SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_LAST_IMM, SEND_ONLY, SEND_ONLY_IMM,
 WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_LAST_IMM, WRITE_ONLY, WRITE_ONLY_IMM,
 READ_REQUEST, READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY,
 ACK, ATOMIC_ACK, COMPARE_SWAP, FETCH_ADD) = range(21)
FLUSH, ATOMIC_WRITE = 0x1c, 0x1d
UDP_PORT = 4791


def scapy_icrc(frame):
    packet = Ether(frame)
    packet[BTH].icrc = None
    return bytes(packet)[-4:]
