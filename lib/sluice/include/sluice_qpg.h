/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * QP groups: one UD QP number that many lcores serve, with no locks.
 *
 * Senders address the group's parent. A Toeplitz hash and a table keep each flow on one receive
 * child, in order (RSS). Transmit children send under the parent's number (TSS). The order is:
 *
 *     sluice_qpg_create(), every child, sluice_qpg_start(),
 *     traffic,
 *     sluice_qpg_stop(), every child's destroy, sluice_qpg_destroy().
 *
 * Each child, and the parent, belongs to one thread at a time. Keep polling receive child 0: on a
 * device without SLUICE_CAP_RSS, that is also what hands the other children their datagrams.
 */
#ifndef SLUICE_QPG_H
#define SLUICE_QPG_H

#include <stddef.h>
#include <stdint.h>

#include <sluice_datagram.h>
#include <sluice_qp.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_qpg;
struct sluice_qpg_rx;

#define SLUICE_QPG_KEY_BYTES 40

enum sluice_qpg_flag {
	/** The group does not receive what it sends to a multicast group. */
	SLUICE_QPG_BLOCK_MULTICAST_LOOPBACK = 1 << 0,
};

/** Each count of children is 0, or 2 or more; not both are 0. */
struct sluice_qpg_attr {
	/**
	 * For what is posted on the parent, which then is on this CQ's share and not on share 0.
	 * Without it the parent takes no sends. Required when there are no receive children.
	 */
	struct sluice_cq *cq;
	uint32_t rx_children; /**< Rounded up to a power of two, at most max_rss_table_size. */
	uint32_t tx_children;
	/** Of each receive child, and the parent. Rounded up to a power of two. Default 256. */
	uint32_t depth;
	uint32_t qkey;
	uint32_t address_index;            /**< The address in the parent's endpoint. */
	uint32_t flags;                    /**< enum sluice_qpg_flag. */
	uint8_t key[SLUICE_QPG_KEY_BYTES]; /**< Default: the well-known one of Microsoft's RSS. */
};

int sluice_qpg_create_sized(struct sluice_pd *pd, struct sluice_qpg_attr *attr, size_t size,
			    struct sluice_qpg **group);

/**
 * Makes a stopped group with no children, and writes the values in force back to attr.
 *
 * @return -EOPNOTSUPP for transmit children, unless the device is seen to send as the parent.
 */
static inline int sluice_qpg_create(struct sluice_pd *pd, struct sluice_qpg_attr *attr,
				    struct sluice_qpg **group)
{
	return sluice_qpg_create_sized(pd, attr, sizeof(*attr), group);
}

/** Gives -EBUSY while it has a child, or its parent is in a multicast group. */
int sluice_qpg_destroy(struct sluice_qpg *group);

/**
 * The parent, for sluice_qp_endpoint(), multicast and sends. It takes receives only if the group
 * has no receive children. Only the group can modify or destroy it.
 */
struct sluice_qp *sluice_qpg_parent(const struct sluice_qpg *group);

/**
 * Takes the parent to RTS. The children may be polling already.
 *
 * @return -EINVAL until every child exists; -EBUSY if it has started.
 */
int sluice_qpg_start(struct sluice_qpg *group);

/**
 * Takes the parent to RESET, which is also the way out of its ERROR. No thread may be using the
 * parent or receive child 0. Stopping a stopped group does nothing.
 */
int sluice_qpg_stop(struct sluice_qpg *group);

/**
 * Sends each datagram to the receive child children[hash % size], in place of hash % rx_children.
 * It may be called during traffic; a flow that moves can then overtake itself once.
 *
 * @param size  A power of two, at most max_rss_table_size.
 */
int sluice_qpg_set_table(struct sluice_qpg *group, const uint16_t *children, uint32_t size);

struct sluice_qpg_rx_attr {
	uint32_t index; /**< Below rx_children. */
	uint32_t share; /**< As for a CQ. Give child 0 the parent's. */
};

int sluice_qpg_rx_create_sized(struct sluice_qpg *group, const struct sluice_qpg_rx_attr *attr,
			       size_t size, struct sluice_qpg_rx **child);

/** Makes a receive child, with its buffers. Gives -EINVAL for a surplus one. */
static inline int sluice_qpg_rx_create(struct sluice_qpg *group,
				       const struct sluice_qpg_rx_attr *attr,
				       struct sluice_qpg_rx **child)
{
	return sluice_qpg_rx_create_sized(group, attr, sizeof(*attr), child);
}

/** Gives -EBUSY unless the group is stopped. */
int sluice_qpg_rx_destroy(struct sluice_qpg_rx *child);

struct sluice_qpg_datagram {
	void *payload;   /**< Aligned to 64 bytes, and writable. The GRH is just before it. */
	uint32_t length; /**< Without the GRH. */
	uint32_t source_qpn;
	uint32_t imm;
	uint32_t flags; /**< enum sluice_completion_flag. */
	uint64_t reserved;
};

/**
 * Takes up to capacity datagrams, without copying them, and returns how many. Their payloads stay
 * valid, and count toward the child's depth, until the next call on this child. Never logs.
 *
 * @return When there are none: -ENOTCONN while the group is stopped; -EIO if the QP that receives
 *         them has failed; or an error of sluice_cq_poll().
 */
int sluice_qpg_receive(struct sluice_qpg_rx *child, struct sluice_qpg_datagram *datagrams,
		       uint16_t capacity);

/** Reads the IP header that a datagram came with. */
static inline int sluice_qpg_grh(const struct sluice_qpg_datagram *datagram, struct sluice_grh *grh)
{
	return sluice_grh_parse((const uint8_t *)datagram->payload - SLUICE_GRH_BYTES,
				datagram->flags, grh);
}

/**
 * Computes the hash that steers a received datagram. If the payload is one whole IP packet, bare
 * or after a 4-byte IPoIB header, it covers that packet's addresses, and the ports of unfragmented
 * TCP and UDP. Otherwise it covers the sender's address and QP number.
 */
uint32_t sluice_qpg_hash(const struct sluice_qpg *group,
			 const struct sluice_qpg_datagram *datagram);

/** How many datagrams the library dropped for this child. The device counts its own drops. */
uint64_t sluice_qpg_rx_dropped(const struct sluice_qpg_rx *child);

int sluice_qpg_tx_create_sized(struct sluice_qpg *group, const struct sluice_qp_attr *attr,
			       size_t size, struct sluice_qp **child);

/**
 * Makes a transmit child: a single-threaded UD QP, ready for sluice_post_send(), whose datagrams
 * carry the parent's number. Gives -EINVAL for a surplus one.
 *
 * @param attr  Its send_cq, and what else it needs to send. The transport and Q_Key are filled in.
 */
static inline int sluice_qpg_tx_create(struct sluice_qpg *group, const struct sluice_qp_attr *attr,
				       struct sluice_qp **child)
{
	return sluice_qpg_tx_create_sized(group, attr, sizeof(*attr), child);
}

/** Gives -EBUSY unless the group is stopped. */
int sluice_qpg_tx_destroy(struct sluice_qpg *group, struct sluice_qp *child);

#ifdef __cplusplus
}
#endif

#endif
