# SPDX-License-Identifier: BSD-3-Clause
info_sources = files(
    'channel_checks.c',
    'checks.c',
    'cm_checks.c',
    'datagram_checks.c',
    'describe.c',
    'describe_link.c',
    'ethernet_checks.c',
    'flush_checks.c',
    'group_checks.c',
    'key_checks.c',
    'main.c',
    'rig.c',
    'selftest.c',
)
