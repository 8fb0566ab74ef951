# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'bottleneck.c',
    'capture.c',
    'faults.c',
    'interface.c',
    'link_queue.c',
    'pause.c',
    'soft_link.c',
)
sluice_deps += dependency('libpcap')
