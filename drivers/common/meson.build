# SPDX-License-Identifier: BSD-3-Clause
sluice_includes += include_directories('.')
sluice_sources += files('datagram_hash.c', 'devargs.c', 'log.c', 'slots.c', 'trace.c')
