# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files(
    'address.c',
    'arguments.c',
    'counts.c',
    'cq.c',
    'datagram.c',
    'dc.c',
    'device.c',
    'eal.c',
    'event.c',
    'frames.c',
    'grouped.c',
    'hosted.c',
    'keys.c',
    'memory.c',
    'multicast.c',
    'qp.c',
    'qp_state.c',
    'srq.c',
    'work.c',
    'xrcd.c',
)
sluice_includes += include_directories('.')
