/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * UD multicast. A group is an IPv4 or IPv6 multicast address. To send to one, make an address
 * handle with its GID and no MAC, and name SLUICE_MULTICAST_QPN. Every attached QP with the right
 * Q_Key gets a copy, on the sending device too. A sender need not be attached.
 */
#ifndef SLUICE_MULTICAST_H
#define SLUICE_MULTICAST_H

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_qp;

#define SLUICE_MULTICAST_QPN 0xffffffu

/**
 * Makes a UD QP a member, in whatever state, until it is detached. Attaching it again changes
 * nothing. A member cannot be destroyed. The device's neighbour table or connection manager reports
 * the group to switches, by IGMP or MLD.
 *
 * @return -ENOSPC at max_multicast_groups or max_multicast_members.
 */
int sluice_multicast_attach(struct sluice_qp *qp, const struct sluice_gid *group);

/** Gives -ENOENT if the QP is not a member. */
int sluice_multicast_detach(struct sluice_qp *qp, const struct sluice_gid *group);

#ifdef __cplusplus
}
#endif

#endif
