# SPDX-License-Identifier: BSD-3-Clause
sources = files('qpg.c', 'qpg_receive.c', 'qpg_transmit.c')
