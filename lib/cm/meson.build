# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'active.c',
    'connection.c',
    'events.c',
    'gsi.c',
    'liveness.c',
    'manager.c',
    'message.c',
    'passive.c',
    'queue_pair.c',
    'retries.c',
    'teardown.c',
)
