# SPDX-License-Identifier: BSD-3-Clause
sources = files('af_packet.c')
