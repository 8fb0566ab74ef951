/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All that Sluice's own libraries may use beyond the public API, and a program may not. To them
 * too, every object is opaque.
 */
#ifndef SLUICE_INTERNAL_H
#define SLUICE_INTERNAL_H

#include <sys/queue.h>

#include "arguments.h"
#include "peer.h"

/* The public calls destroy only a QP that is alone, and do not modify a parent. */
enum qp_role { QP_ALONE, QP_CHILD, QP_PARENT, QP_MEMBER };

void class_qp_set_role(struct sluice_qp *qp, enum qp_role role);
/* Restarts a QP so that its datagrams carry another's number. Needs SLUICE_CAP_TSS. */
int class_qp_send_as(struct sluice_qp *qp, uint32_t source_qpn);
/* A table of size 0 ends the spreading. Needs SLUICE_CAP_RSS. */
int class_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		    uint32_t size);

/* A QP cannot be destroyed while a connection has it. */
void class_qp_set_connection(struct sluice_qp *qp, bool has_one);
/* Gives -EBUSY if one has. */
int class_qp_check_no_connection(const struct sluice_qp *qp);
/* False, with rights untouched, if the program has given the QP none. */
bool class_qp_given_rights(const struct sluice_qp *qp, uint32_t *rights);

/* For an object that may outlive its QP. Destroying the QP makes qp NULL. */
struct qp_reference {
	LIST_ENTRY(qp_reference) link;
	struct sluice_qp *qp;
};

void class_qp_refer(struct qp_reference *reference, struct sluice_qp *qp);
void class_qp_drop_reference(struct qp_reference *reference);

/* With no IOMMU, a library must take the buffers that it registers from rte_malloc(). */
bool class_needs_dpdk_memory(const struct sluice_device *device);

/* The parameters that a QP has until it is given others. */
struct sluice_qp_params class_default_qp_params(const struct sluice_device *device);

/* Visits a group once for each QP that is attached to it, with the device's lock held. */
void class_each_group(struct sluice_device *device,
		      void (*visit)(void *context, const struct sluice_gid *group), void *context);
/* Changes whenever the device gains or loses a multicast group. */
uint32_t class_group_changes(const struct sluice_device *device);

/* What the link knows of the device with this MAC. On a local link it costs a few system calls. */
enum peer_state class_peer_state(const struct sluice_device *device, const uint8_t mac[6]);
/* A number that changes when another device takes that MAC, or 0 if the link cannot tell. */
uint64_t class_peer_life(const struct sluice_device *device, const uint8_t mac[6]);
/* Whether it is alive on a local link, which keeps its frames for it through any pause. */
bool class_is_living_member(const struct sluice_device *device, const uint8_t mac[6]);

/* The rest is the neighbour table's, for the connection manager. */

/* Whoever waits for a MAC and asks oftener than this sees the failure. */
#define NEIGH_FAILURE_MS 200u

struct sluice_device *neigh_device(const struct sluice_neigh *neigh);
/* A table cannot be destroyed while a connection manager has it. */
void neigh_set_managed(struct sluice_neigh *neigh, bool is_managed);
/* Whether sluice_neigh_resolve() has the MAC at hand. It asks nobody and makes no entry. */
bool neigh_has_mac_for(struct sluice_neigh *neigh, unsigned int address_index,
		       const struct sluice_gid *peer);
/* The peer has not answered, so it may have another MAC by now. The old one serves meanwhile. */
void neigh_probe(struct sluice_neigh *neigh, unsigned int address_index,
		 const struct sluice_gid *peer);

#endif
