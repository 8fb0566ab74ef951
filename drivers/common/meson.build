# SPDX-License-Identifier: BSD-3-Clause
sluice_includes += include_directories('.')
sluice_sources += files('devargs.c', 'log.c', 'trace.c')
