# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files(
    'bottleneck.c',
    'capture.c',
    'faults.c',
    'link.c',
    'local.c',
    'local_folder.c',
    'local_member.c',
    'local_receive.c',
    'local_ring.c',
    'local_send.c',
    'memif.c',
    'pool.c',
    'port.c',
    'shared.c',
)
