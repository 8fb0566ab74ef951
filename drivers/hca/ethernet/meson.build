# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'hca_ethernet.c',
    'hca_ethernet_queue.c',
    'hca_flows.c',
    'hca_steering.c',
)
