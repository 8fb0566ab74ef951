# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'local.c',
    'local_folder.c',
    'local_member.c',
    'local_receive.c',
    'local_ring.c',
    'local_send.c',
    'local_silence.c',
)
