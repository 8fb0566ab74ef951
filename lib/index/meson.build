# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files('index.c')
sluice_includes += include_directories('.')
cc.check_header('bsd/sys/tree.h', required: true)
