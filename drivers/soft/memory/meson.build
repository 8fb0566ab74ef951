# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files(
    'access.c',
    'faults.c',
    'host_memory.c',
    'mapping.c',
    'spans.c',
    'watcher.c',
)
