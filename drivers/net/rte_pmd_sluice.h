/* SPDX-License-Identifier: BSD-3-Clause */
/** @file One device for a net_sluice port and for RDMA. Link with librte_net_sluice. */
#ifndef RTE_PMD_SLUICE_H
#define RTE_PMD_SLUICE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;

/**
 * Gives the device under a net_sluice port, or -ENODEV for any other port.
 *
 * A port that opened its device closes it too, so destroy the RDMA objects first. If some are left,
 * rte_eth_dev_close() gives -EBUSY and leaves the device for the program to close.
 */
int rte_pmd_sluice_device(uint16_t port_id, struct sluice_device **device);

/**
 * Makes a port on a device that the program has opened, and will close after the port.
 *
 * @param name  It starts with "net_sluice". rte_vdev_uninit() takes it, to remove the port.
 */
int rte_pmd_sluice_create_port(const char *name, struct sluice_device *device, uint16_t *port_id);

#ifdef __cplusplus
}
#endif

#endif
