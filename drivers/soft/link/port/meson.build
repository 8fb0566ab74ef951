# SPDX-License-Identifier: BSD-3-Clause
sources = files('dpdk_port.c')
# DPDK's pkg-config file leaves the buses out.
sluice_deps += cc.find_library('rte_bus_vdev', dirs: dpdk.get_variable('libdir'))
