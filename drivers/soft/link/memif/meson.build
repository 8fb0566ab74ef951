# SPDX-License-Identifier: BSD-3-Clause
sources = files('control.c', 'memif_connection.c', 'memif_handshake.c', 'rings.c', 'settings.c')
