# SPDX-License-Identifier: BSD-3-Clause
sluice_includes += include_directories('.')
subdir('local')
subdir('vfio')
