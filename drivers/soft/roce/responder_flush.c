/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * FLUSH and ATOMIC WRITE. Both are answered like a READ of nothing. A request that cannot be taken
 * yet gets a sequence NAK, which leaves after the replies before it and has it sent again.
 */
#include "device/qp.h"
#include "device/syncer.h"

#define KNOWN_FETH_BITS (HW_FLUSH_VISIBILITY | HW_FLUSH_PERSISTENCE | HW_FLUSH_WHOLE_REGION)

static void request_sync(struct soft_qp *qp, const struct soft_mkey *mkey, uint64_t offset,
			 uint64_t length, struct reply *reply)
{
	bool shared;

	reply->address = syncer_request(mkey->syncer, offset, length, &shared);
	reply->rkey = mkey->key;
	reply->awaits_sync = true;
	qp->responder.syncs++;
	soft_qp_counters(qp)->syncs += !shared;
}

uint8_t responder_execute_flush(struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_reth *reth = (const struct roce_reth *)packet->headers;
	uint32_t feth = hw_load_be32(packet->headers - ROCE_FETH_BYTES);
	uint32_t rights = soft_flush_rights(feth);
	uint32_t rkey = rte_be_to_cpu_32(reth->rkey);
	uint64_t address = rte_be_to_cpu_64(reth->address);
	uint64_t length = rte_be_to_cpu_32(reth->length);
	const struct soft_mkey *mkey = soft_find(qp->hca, SOFT_MKEYS, rkey >> 8);
	struct reply reply = { 0 };

	if (packet->length != 0 || rights == 0 || (feth & 0x3f & ~KNOWN_FETH_BITS) ||
	    (qp->rights & rights) != rights)
		return ROCE_NAK_INVALID_REQUEST;
	if (mkey != NULL && (feth & HW_FLUSH_WHOLE_REGION)) {
		address = mkey->start;
		length = mkey->length;
	}
	/* Even for no bytes: an answer must never suggest that something is safe when it is not. */
	mkey = responder_find_key(qp, rkey, rights, address, length);
	if (mkey == NULL)
		return ROCE_NAK_ACCESS;
	if (!responder_make_room(&qp->responder))
		return ROCE_NAK_SEQUENCE;
	rte_mb(); /* every CPU now sees the writes before it */
	if (rights & SOFT_FLUSH_PERSISTENCE)
		request_sync(qp, mkey, address - mkey->start, length, &reply);
	soft_qp_counters(qp)->rx_flush_requests++;
	responder_accept(qp, &reply);
	return ROCE_ACK;
}

uint8_t responder_execute_atomic_write(struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_reth *reth = (const struct roce_reth *)packet->headers;
	uint64_t address = rte_be_to_cpu_64(reth->address);
	uint64_t value;

	if (!qp->hca->has_extensions || !(qp->rights & SOFT_REMOTE_WRITE) ||
	    packet->length != sizeof(value) || reth->length != RTE_BE32(sizeof(value)) ||
	    address % sizeof(value) != 0)
		return ROCE_NAK_INVALID_REQUEST;
	const struct soft_mkey *mkey = responder_find_key(
		qp, rte_be_to_cpu_32(reth->rkey), SOFT_REMOTE_WRITE, address, sizeof(value));

	if (mkey == NULL)
		return ROCE_NAK_ACCESS;
	/* It usually publishes what a FLUSH before it covers, so it may not pass that FLUSH. */
	if (qp->responder.syncs > 0 || !responder_make_room(&qp->responder))
		return ROCE_NAK_SEQUENCE;
	uint64_t *word = soft_mkey_at(mkey, address, sizeof(value), true);

	if (word == NULL || (uintptr_t)word % sizeof(value) != 0)
		return ROCE_NAK_OPERATION;
	memcpy(&value, packet->payload, sizeof(value));
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
	soft_qp_counters(qp)->rx_write_requests++;
	responder_accept(qp, &(struct reply){ 0 });
	return ROCE_ACK;
}
