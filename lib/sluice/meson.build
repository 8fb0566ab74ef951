# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files(
    'address.c',
    'arguments.c',
    'cq.c',
    'device.c',
    'eal.c',
    'event.c',
    'frames.c',
    'memory.c',
    'qp.c',
    'qp_state.c',
)
sluice_includes += include_directories('.')
