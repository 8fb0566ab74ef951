# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'datagram_hash.c',
    'descriptors.c',
    'devargs.c',
    'hw_qos.c',
    'lazy_pages.c',
    'log.c',
    'output.c',
    'parent_only.c',
    'shuffle.c',
    'thread.c',
    'trace.c',
    'ulimits.c',
)
