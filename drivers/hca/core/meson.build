# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'hca_bringup.c',
    'hca_command.c',
    'hca_dma.c',
    'hca_eq.c',
    'hca_health.c',
    'hca_pages.c',
    'hca_port.c',
    'hca_register.c',
)
