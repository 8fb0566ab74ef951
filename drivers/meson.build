# SPDX-License-Identifier: BSD-3-Clause
# The other folders here are parts of libsluice. The ethdev is built on it, and lands in this one.
subdir('net')
if has_net_sluice
    net_sluice = shared_library('rte_net_sluice',
        link_whole: net_objects,
        dependencies: [sluice_dep, net_deps],
        link_args: '-Wl,--version-script=' + net_map,
        link_depends: net_map,
        install: true,
        install_rpath: install_rpath,
    )
endif
