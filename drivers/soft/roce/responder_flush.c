/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * FLUSH and ATOMIC WRITE (IBTA A19). Both are answered like a READ of nothing.
 *
 * An ATOMIC WRITE usually publishes what a FLUSH before it covers, so it is deferred until that
 * sync is done, and so is a sync behind it. Linux cannot send either a second time. Anything else
 * that cannot be taken yet gets a sequence NAK, which leaves after the replies before it.
 */
#include "responder.h"
#include "syncer.h"

#define KNOWN_FETH_BITS (HW_FLUSH_VISIBILITY | HW_FLUSH_PERSISTENCE | HW_FLUSH_WHOLE_REGION)

static void request_sync(struct soft_qp *qp, const struct soft_mkey *mkey, uint64_t offset,
			 uint64_t length, struct reply *reply)
{
	bool shared;

	reply->address = syncer_request(mkey->syncer, offset, length, &shared);
	reply->awaits_sync = true;
	qp->responder.syncs++;
	soft_qp_counters(qp)->syncs += !shared;
}

static uint8_t store_word(struct soft_qp *qp, const struct soft_mkey *mkey, uint64_t address,
			  uint64_t value)
{
	if (!soft_mkey_atomic(mkey, address, SOFT_ATOMIC_STORE, value, NULL))
		return responder_nak_of_failure(mkey);
	soft_qp_counters(qp)->rx_write_requests++;
	return ROCE_ACK;
}

static void defer(struct responder *responder, uint64_t address, uint64_t operand,
		  struct reply *reply)
{
	reply->address = address;
	reply->operand = operand;
	reply->pd = responder->pd->number;
	reply->is_deferred = true;
	responder->deferred++;
	responder->syncs++;
}

/* The key is checked again, since it may have gone meanwhile. */
uint8_t responder_execute_deferred(struct soft_qp *qp, struct reply *reply)
{
	const struct soft_mkey *mkey = soft_mkey_check(
		soft_qp_keys(qp), reply->rkey, soft_table_find(&soft_qp_keys(qp)->pds, reply->pd),
		reply->is_store ? SOFT_REMOTE_WRITE : SOFT_FLUSH_PERSISTENCE, reply->address,
		reply->is_store ? sizeof(uint64_t) : reply->operand);

	reply->is_deferred = false;
	qp->responder.deferred--;
	qp->responder.syncs--;
	if (mkey == NULL)
		return ROCE_NAK_ACCESS;
	if (!reply->is_store) {
		request_sync(qp, mkey, reply->address - mkey->start, reply->operand, reply);
		return ROCE_ACK;
	}
	uint8_t syndrome = store_word(qp, mkey, reply->address, reply->operand);

	rte_mb(); /* for a visibility FLUSH that is queued behind it */
	return syndrome;
}

uint8_t responder_execute_flush(struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_reth *reth = (const struct roce_reth *)packet->headers;
	uint32_t feth = hw_load_be32(packet->headers - ROCE_FETH_BYTES);
	uint32_t rights = soft_flush_rights(feth);
	uint32_t rkey = rte_be_to_cpu_32(reth->rkey);
	uint64_t address = rte_be_to_cpu_64(reth->address);
	uint64_t length = rte_be_to_cpu_32(reth->length);
	const struct soft_mkey *mkey = soft_find_mkey(soft_qp_keys(qp), rkey);
	struct reply reply = { .rkey = rkey };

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
	if ((rights & SOFT_FLUSH_PERSISTENCE) && qp->responder.deferred > 0)
		defer(&qp->responder, address, length, &reply);
	else if (rights & SOFT_FLUSH_PERSISTENCE)
		request_sync(qp, mkey, address - mkey->start, length, &reply);
	soft_qp_counters(qp)->rx_flush_requests++;
	responder_accept(qp, packet, &reply);
	return ROCE_ACK;
}

uint8_t responder_execute_atomic_write(struct soft_qp *qp, const struct roce_packet *packet)
{
	const struct roce_reth *reth = (const struct roce_reth *)packet->headers;
	uint64_t address = rte_be_to_cpu_64(reth->address);
	uint64_t value;

	if (!qp->queue.queues->has_extensions || !(qp->rights & SOFT_REMOTE_WRITE) ||
	    packet->length != sizeof(value) || reth->length != RTE_BE32(sizeof(value)) ||
	    address % sizeof(value) != 0)
		return ROCE_NAK_INVALID_REQUEST;
	struct reply reply = { .rkey = rte_be_to_cpu_32(reth->rkey) };
	const struct soft_mkey *mkey =
		responder_find_key(qp, reply.rkey, SOFT_REMOTE_WRITE, address, sizeof(value));

	if (mkey == NULL)
		return ROCE_NAK_ACCESS;
	if (!responder_make_room(&qp->responder))
		return ROCE_NAK_SEQUENCE;
	memcpy(&value, packet->payload, sizeof(value));
	reply.is_store = qp->responder.syncs > 0;
	if (reply.is_store)
		defer(&qp->responder, address, value, &reply);
	else if (store_word(qp, mkey, address, value) != ROCE_ACK)
		return responder_nak_of_failure(mkey);
	responder_accept(qp, packet, &reply);
	return ROCE_ACK;
}
