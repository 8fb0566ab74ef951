# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files('qpg.c', 'qpg_receive.c', 'qpg_transmit.c')
