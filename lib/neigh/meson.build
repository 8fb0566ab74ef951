# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'arp.c',
    'cache.c',
    'discovery.c',
    'echo.c',
    'membership.c',
    'packet.c',
    'route.c',
    'table.c',
)
