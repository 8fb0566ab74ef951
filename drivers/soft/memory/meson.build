# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'access.c',
    'device_dax.c',
    'fault_handler.c',
    'host_memory.c',
    'mapping.c',
    'mkey.c',
    'placement.c',
    'soft_memory.c',
    'spans.c',
    'storage.c',
    'sync_files.c',
    'syncer.c',
    'watcher.c',
)
