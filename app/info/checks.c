/* SPDX-License-Identifier: BSD-3-Clause */
#include "checks.h"

#include <inttypes.h>
#include <string.h>

/* Many packets at any MTU, and the last of them padded. */
#define MANY_PACKETS 20001
#define MAD_BYTES 256
#define IMMEDIATE 0x1badcafe

static bool transfer(struct rig *rig, const struct feature *feature)
{
	struct sluice_send request = { .opcode = feature->opcode,
				       .flags = feature->flags,
				       .imm = IMMEDIATE };
	bool has_imm =
		request.opcode == SLUICE_OP_SEND_IMM || request.opcode == SLUICE_OP_WRITE_IMM;
	bool received = has_imm || request.opcode == SLUICE_OP_SEND;
	struct sluice_completion done;

	if ((received && !rig_post_receive(rig)) || !rig_post(rig, request, feature->bytes) ||
	    !rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done) ||
	    (received && !rig_complete(rig, &rig->responder, SLUICE_SUCCESS, &done)))
		return false;
	if (received && done.length != feature->bytes)
		return rig_fail(rig, "%u bytes arrived of %u", done.length, feature->bytes);
	if (has_imm && (!(done.flags & SLUICE_COMPLETION_IMM) || done.imm != IMMEDIATE))
		return rig_fail(rig, "the immediate arrived as 0x%x", done.imm);
	return rig_expect_copy(rig,
			       request.opcode == SLUICE_OP_READ ? &rig->requester : &rig->responder,
			       feature->bytes);
}

static bool gather(struct rig *rig, const struct feature *feature)
{
	const uint32_t split = 13, lkey = sluice_mr_lkey(rig->requester.mr);
	struct sluice_sge sges[RIG_SGES] = { { rig->requester.bytes, split, lkey },
					     { rig->requester.bytes + split, feature->bytes - split,
					       lkey } };
	struct sluice_send request = { .opcode = feature->opcode,
				       .sges = sges,
				       .sge_count = RIG_SGES };
	struct sluice_completion done;

	return rig_post(rig, request, 0) &&
	       rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done) &&
	       rig_expect_copy(rig, &rig->responder, feature->bytes);
}

static bool atomic(struct rig *rig, const struct feature *feature)
{
	const uint64_t before = UINT64_C(0x01020304fffffff0), operand = 0x1234;
	struct sluice_send request = { .opcode = feature->opcode,
				       .compare = before,
				       .swap_or_add = operand };
	uint64_t expected = request.opcode == SLUICE_OP_FETCH_ADD ? before + operand : operand;
	struct sluice_completion done;
	uint64_t fetched, after;

	memcpy(rig->responder.bytes, &before, sizeof(before));
	if (!rig_post(rig, request, sizeof(before)) ||
	    !rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done))
		return false;
	memcpy(&fetched, rig->requester.bytes, sizeof(fetched));
	memcpy(&after, rig->responder.bytes, sizeof(after));
	return (fetched == before && after == expected) ||
	       rig_fail(rig,
			"it fetched 0x%" PRIx64 " and left 0x%" PRIx64 ", not 0x%" PRIx64
			" and 0x%" PRIx64,
			fetched, after, before, expected);
}

static bool protection(struct rig *rig, const struct feature *feature)
{
	struct sluice_send request = { .opcode = feature->opcode,
				       .remote_address = (uintptr_t)rig->responder.bytes +
							 RIG_BYTES - feature->bytes + 1 };
	struct sluice_completion done;
	struct sluice_event event;

	return rig_post(rig, request, feature->bytes) &&
	       rig_complete(rig, &rig->requester, SLUICE_REMOTE_ACCESS_ERROR, &done) &&
	       rig_event(rig, SLUICE_EVENT_QP_ACCESS_ERROR, &event) &&
	       (event.qp == rig->responder.qp || rig_fail(rig, "the event names the wrong QP")) &&
	       rig_expect_copy(rig, &rig->responder, 0);
}

static bool shared_queue(struct rig *rig, const struct feature *feature)
{
	struct sluice_event event;

	return rig_called(rig, sluice_srq_resize(rig->srq, 2)) && rig_post_receive(rig) &&
	       transfer(rig, feature) && rig_called(rig, sluice_srq_arm(rig->srq, 2)) &&
	       transfer(rig, feature) && rig_event(rig, SLUICE_EVENT_SRQ_LIMIT, &event);
}

static bool last_wqe(struct rig *rig, const struct feature *feature)
{
	struct sluice_event event;

	return transfer(rig, feature) &&
	       rig_called(rig, sluice_qp_modify(rig->responder.qp, SLUICE_QP_ERROR, NULL)) &&
	       rig_event(rig, SLUICE_EVENT_QP_LAST_WQE_REACHED, &event);
}

static bool wrong_dc_key(struct rig *rig, const struct feature *feature)
{
	struct sluice_qp *target = rig->responder.qp;
	struct sluice_event event;
	uint32_t violations;

	/* Which error a card gives the initiator is not public, so it is not looked at. */
	return rig_aim(rig, ~RIG_DC_KEY) && rig_called(rig, sluice_dc_target_arm(target)) &&
	       rig_post(rig, (struct sluice_send){ .opcode = feature->opcode }, feature->bytes) &&
	       rig_event(rig, SLUICE_EVENT_DC_KEY_VIOLATION, &event) &&
	       rig_called(rig, sluice_dc_target_violations(target, &violations)) &&
	       (violations > 0 || rig_fail(rig, "the target has counted no violation")) &&
	       rig_called(rig, sluice_dc_target_drain(target)) &&
	       rig_expect_copy(rig, &rig->responder, 0);
}

static bool flush_on_error(struct rig *rig, const struct feature *feature)
{
	struct sluice_completion done;

	(void)feature;
	return rig_post_receive(rig) &&
	       rig_called(rig, sluice_qp_modify(rig->responder.qp, SLUICE_QP_ERROR, NULL)) &&
	       rig_complete(rig, &rig->responder, SLUICE_FLUSHED, &done);
}

static bool timestamp(struct rig *rig, const struct feature *feature)
{
	struct sluice_device_attr attr = { 0 };
	struct sluice_cq *cq = rig->requester.cq;
	uint64_t before, stamp, after;
	unsigned int waited = 0;

	if (sluice_device_query(rig->device, &attr) != 0 ||
	    sluice_clock_read(rig->device, &before) != 0)
		return rig_fail(rig, "%s", sluice_last_error());
	if (!rig_post(rig, (struct sluice_send){ .opcode = feature->opcode }, feature->bytes))
		return false;
	while (sluice_cq_start(cq) <= 0) {
		if (!rig_wait(rig, &waited))
			return false;
	}
	stamp = sluice_cq_read_timestamp(cq);
	sluice_cq_end(cq);
	if (sluice_clock_read(rig->device, &after) != 0)
		return rig_fail(rig, "%s", sluice_last_error());
	return (after != before && ((stamp - before) & attr.timestamp_mask) <=
					   ((after - before) & attr.timestamp_mask)) ||
	       rig_fail(rig, "the stamp %" PRIu64 " is not between %" PRIu64 " and %" PRIu64, stamp,
			before, after);
}

#define RC SLUICE_CAP_RC
#define INLINE_RECEIVE (RC | SLUICE_CAP_INLINE_RECEIVE)
#define DC_SHAPE \
	{ \
		.transport = SLUICE_TRANSPORT_DC_INITIATOR, .shares_receives = true \
	}

const struct feature features[] = {
	{ "send", RC, transfer, SLUICE_OP_SEND, .bytes = MANY_PACKETS },
	{ "send_imm", RC, transfer, SLUICE_OP_SEND_IMM, .bytes = MANY_PACKETS },
	{ "write", RC, transfer, SLUICE_OP_WRITE, .bytes = MANY_PACKETS },
	{ "write_imm", RC, transfer, SLUICE_OP_WRITE_IMM, .bytes = MANY_PACKETS },
	{ "read", RC, transfer, SLUICE_OP_READ, .bytes = MANY_PACKETS },
	{ "zero_length", RC, transfer, SLUICE_OP_SEND, .bytes = 0 },
	{ "inline", RC, transfer, SLUICE_OP_SEND, SLUICE_SEND_INLINE, .bytes = RIG_INLINE_BYTES },
	{ "gather", RC, gather, SLUICE_OP_WRITE, .bytes = MANY_PACKETS },
	{ "fetch_add", RC | SLUICE_CAP_ATOMIC, atomic, .opcode = SLUICE_OP_FETCH_ADD },
	{ "compare_swap", RC | SLUICE_CAP_ATOMIC, atomic, .opcode = SLUICE_OP_COMPARE_SWAP },
	{ "flush", RC, check_visibility, SLUICE_OP_WRITE, .bytes = MANY_PACKETS },
	{ "flush_persist", RC | SLUICE_CAP_FLUSH_PERSISTENCE, check_persistence, SLUICE_OP_WRITE,
	  .bytes = MANY_PACKETS },
	{ "atomic_write", RC, check_visibility, SLUICE_OP_ATOMIC_WRITE, .bytes = 8 },
	{ "multicast", SLUICE_CAP_MULTICAST, check_multicast, .bytes = 200 },
	{ "multicast_block", SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK, check_multicast,
	  .flags = SLUICE_QP_BLOCK_MULTICAST_LOOPBACK, .bytes = 200 },
	{ "qp_group_rss", SLUICE_CAP_UD, check_qp_group, .bytes = 200 },
	{ "qp_group_tss", SLUICE_CAP_TSS, check_qp_group, .bytes = 200 },
	{ "protection", RC, protection, SLUICE_OP_WRITE, .bytes = 64 },
	{ "flush_on_error", RC, .check = flush_on_error },
	{ "timestamp", RC | SLUICE_CAP_TIMESTAMP, timestamp, SLUICE_OP_WRITE, .bytes = 8 },
	{ "cross_channel", RC | SLUICE_CAP_CROSS_CHANNEL, check_cross_channel,
	  .bytes = MANY_PACKETS },
	{ "ipv4", RC | SLUICE_CAP_IPV4, transfer, SLUICE_OP_WRITE, .bytes = MANY_PACKETS,
	  .address = "203.0.113.251/32" },
	{ "ipv6", RC | SLUICE_CAP_IPV6, transfer, SLUICE_OP_WRITE, .bytes = MANY_PACKETS,
	  .address = "2001:db8:5e1f::1/128" },
	{ "uc", SLUICE_CAP_UC, transfer, SLUICE_OP_WRITE_IMM, .bytes = MANY_PACKETS,
	  .shape.transport = SLUICE_TRANSPORT_UC },
	{ "ud", SLUICE_CAP_UD, check_datagram, .bytes = 201,
	  .shape.transport = SLUICE_TRANSPORT_UD },
	{ "srq", RC | SLUICE_CAP_SRQ, shared_queue, SLUICE_OP_SEND, .bytes = MANY_PACKETS,
	  .shape.shares_receives = true },
	{ "xrc", SLUICE_CAP_XRC, shared_queue, SLUICE_OP_SEND, .bytes = MANY_PACKETS,
	  .shape = { .transport = SLUICE_TRANSPORT_XRC_INITIATOR, .shares_receives = true } },
	{ "srq_last_wqe", RC | SLUICE_CAP_SRQ, last_wqe, SLUICE_OP_SEND, .bytes = 8,
	  .shape.shares_receives = true },
	{ "dc_send", SLUICE_CAP_DC, transfer, SLUICE_OP_SEND_IMM, .bytes = MANY_PACKETS,
	  .shape = DC_SHAPE },
	{ "dc_write", SLUICE_CAP_DC, transfer, SLUICE_OP_WRITE, .bytes = MANY_PACKETS,
	  .shape = DC_SHAPE },
	{ "dc_read", SLUICE_CAP_DC, transfer, SLUICE_OP_READ, .bytes = MANY_PACKETS,
	  .shape = DC_SHAPE },
	{ "dc_atomic", SLUICE_CAP_DC_ATOMIC, atomic, SLUICE_OP_FETCH_ADD, .shape = DC_SHAPE },
	{ "dc_wrong_key", SLUICE_CAP_DC, wrong_dc_key, SLUICE_OP_WRITE, .bytes = 8,
	  .shape = DC_SHAPE },
	{ "inline_receive", INLINE_RECEIVE, transfer, SLUICE_OP_SEND, .bytes = 32,
	  .shape.inline_receive_bytes = 32 },
	{ "inline_read", INLINE_RECEIVE, transfer, SLUICE_OP_READ, .bytes = 64,
	  .shape.inline_receive_bytes = 64 },
	{ "local_dma_lkey", RC, check_dma_key, .bytes = MANY_PACKETS },
	{ "fast_region", RC | SLUICE_CAP_FAST_REGISTRATION, check_fast_region,
	  .shape.flags = SLUICE_QP_KEY_OPERATIONS },
	{ "window_1", RC | SLUICE_CAP_WINDOWS, check_window, SLUICE_OP_BIND, .bytes = MANY_PACKETS,
	  .shape.flags = SLUICE_QP_KEY_OPERATIONS },
	{ "window_2", RC | SLUICE_CAP_WINDOWS, check_window, SLUICE_OP_SEND_INVALIDATE,
	  .bytes = MANY_PACKETS, .shape.flags = SLUICE_QP_KEY_OPERATIONS },
	{ "ethernet", 0, check_ethernet, .bytes = 1000, .shape.is_bare = true },
	{ "ethernet_csum", 0, check_checksums, .bytes = 201, .shape.is_bare = true },
	{ "ethernet_tso", 0, check_segmentation, .bytes = 1000, .shape.is_bare = true },
	{ "ethernet_rss", 0, check_spreading, .bytes = 200, .shape.is_bare = true },
	{ "ethernet_vlan", 0, check_vlan, .bytes = 200, .shape.is_bare = true },
	{ "arp", SLUICE_CAP_IPV4, check_arp, .address = "203.0.113.249/30@0",
	  .shape.is_bare = true },
	{ "gateway", 0, check_gateway, .shape.is_bare = true, .is_wanted = has_gateway },
	{ "qp1", SLUICE_CAP_UD, check_qp1, .bytes = MAD_BYTES,
	  .shape.transport = SLUICE_TRANSPORT_UD },
	{ "cm", RC | SLUICE_CAP_UD, check_connection, SLUICE_OP_WRITE, .bytes = MANY_PACKETS },
	{ 0 },
};
