# SPDX-License-Identifier: BSD-3-Clause
# A DPDK that was built with -Denable_driver_sdk=true has the headers. Debian's does not.
sdk_folder = get_option('dpdk_sdk')
if sdk_folder == '' and not cc.has_header('ethdev_driver.h', dependencies: dpdk)
    sdk_folder = run_command('../../devtools/sdk.sh', '--where', dpdk.version(),
        check: false).stdout().strip()
endif
sdk_arguments = ['-DALLOW_INTERNAL_API'] + (sdk_folder != '' ? ['-isystem', sdk_folder] : [])

has_net_sluice = (import('fs').exists(sdk_folder / 'ethdev_driver.h')
    or cc.has_header('ethdev_driver.h', dependencies: dpdk))
if not has_net_sluice
    message('Skipping net_sluice: there are no driver SDK headers for DPDK @0@. '.format(dpdk.version())
        + 'Run devtools/setup.sh ethdev, or give -Ddpdk_sdk=FOLDER.')
    subdir_done()
endif

net_includes = include_directories('.')
net_deps = [dpdk, cc.find_library('rte_bus_vdev', dirs: dpdk.get_variable('libdir'))]
net_map = meson.current_source_dir() / 'version.map'
net_objects = static_library('net_sluice_objects',
    files('filter.c', 'port.c', 'probe.c', 'queues.c', 'stats.c'),
    c_args: sdk_arguments,
    include_directories: public_includes,
    dependencies: net_deps,
)
install_headers('rte_pmd_sluice.h')
