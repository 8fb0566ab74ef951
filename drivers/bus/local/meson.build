# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files('local.c', 'service.c')
sluice_includes += include_directories('../../soft')
