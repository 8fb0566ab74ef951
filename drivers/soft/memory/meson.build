# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'access.c',
    'faults.c',
    'host_memory.c',
    'mapping.c',
    'region.c',
    'spans.c',
    'watcher.c',
)
