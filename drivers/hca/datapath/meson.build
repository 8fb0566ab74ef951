# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'hca_counts.c',
    'hca_ethernet_receive.c',
    'hca_ethernet_send.c',
    'hca_lock.c',
    'hca_poll.c',
    'hca_receive.c',
    'hca_send.c',
    'hca_table.c',
    'hca_umr.c',
)
