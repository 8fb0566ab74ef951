# SPDX-License-Identifier: BSD-3-Clause
subdir('bench')
subdir('info')
subdir('nic')
subdir('test')

# Made here, so that they land in build/app/.
executable('sluice-bench', bench_sources, dependencies: [sluice_dep, cc.find_library('m')],
    install: true)
executable('sluice-info', info_sources, dependencies: [sluice_dep, dependency('json-c')],
    install: true)
executable('sluice-nic', nic_sources, dependencies: sluice_internal_dep, install: true)
