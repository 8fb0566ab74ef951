# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'buffers.c',
    'cq.c',
    'cross_channel.c',
    'eq.c',
    'inline_receive.c',
    'queue.c',
    'umr.c',
)
