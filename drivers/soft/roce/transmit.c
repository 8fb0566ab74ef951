/* SPDX-License-Identifier: BSD-3-Clause */
#include "transmit.h"

#include "flush_icrc.h"
#include "silent_wqes.h"

/* A Q_Key with this bit is not for a WQE to give, and stands for the QP's own (IBTA 10.2.5). */
#define CONTROLLED_QKEY 0x80000000u
#define NOT_IMPLEMENTED 0
#define SENDS_NOTHING 0xff /* a reserved opcode, so it has no traits */

/* No message of one packet has the operation code 0. */
static const uint8_t operations[UINT8_MAX + 1] = {
	[HW_WQE_NOP] = SENDS_NOTHING,          [HW_WQE_UMR] = SENDS_NOTHING,
	[HW_WQE_WAIT] = SENDS_NOTHING,         [HW_WQE_SEND_ENABLE] = SENDS_NOTHING,
	[HW_WQE_RECV_ENABLE] = SENDS_NOTHING,  [HW_WQE_SEND_INVALIDATE] = ROCE_SEND_ONLY_INVALIDATE,
	[HW_WQE_EXTENSION_FLUSH] = ROCE_FLUSH, [HW_WQE_EXTENSION_ATOMIC_WRITE] = ROCE_ATOMIC_WRITE,
	[HW_WQE_SEND] = ROCE_SEND_ONLY,        [HW_WQE_SEND_IMM] = ROCE_SEND_ONLY_IMM,
	[HW_WQE_WRITE] = ROCE_WRITE_ONLY,      [HW_WQE_WRITE_IMM] = ROCE_WRITE_ONLY_IMM,
	[HW_WQE_READ] = ROCE_READ_REQUEST,     [HW_WQE_COMPARE_SWAP] = ROCE_COMPARE_SWAP,
	[HW_WQE_FETCH_ADD] = ROCE_FETCH_ADD,
};

/* The segments that a transport other than RC puts first. */
static __rte_always_inline bool
read_transport_segments(const struct soft_qp *qp, struct roce_wqe *wqe, struct soft_buffers *rest)
{
	if (qp->transport == ROCE_UD || qp->transport == ROCE_DC)
		return soft_take_segments(rest, &wqe->vector, sizeof(wqe->vector));
	if (qp->transport != ROCE_XRC)
		return true;
	const struct hw_xrc_segment *xrc = soft_next_segment(rest);

	if (xrc == NULL)
		return false;
	wqe->xrc_srq = xrc->srq & RTE_BE32(ROCE_NUMBER_MASK);
	return true;
}

static __rte_always_inline bool read_headers(const struct soft_qp *qp, uint16_t traits,
					     struct roce_wqe *wqe, struct soft_buffers *rest)
{
	if (unlikely(qp->transport != ROCE_RC) && !read_transport_segments(qp, wqe, rest))
		return false;
	if (!(traits & (ROCE_HAS_RETH | ROCE_HAS_ATOMIC_ETH)))
		return true;
	const struct hw_remote_segment *remote = soft_next_segment(rest);

	if (unlikely(remote == NULL))
		return false;
	wqe->remote_address = remote->address;
	wqe->rkey = remote->rkey;
	wqe->flush_length = remote->reserved;
	return likely(!(traits & ROCE_IS_ATOMIC)) ||
	       soft_take_segments(rest, &wqe->atomic, sizeof(wqe->atomic));
}

static enum hw_cqe_syndrome check_special(const struct soft_qp *qp, const struct roce_wqe *wqe)
{
	if (!(wqe->traits & ROCE_IS_ATOMIC) && !qp->queue.queues->has_extensions)
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	return wqe->length == (wqe->traits & ROCE_IS_FLUSH ? 0 : ROCE_ATOMIC_BYTES)
		       ? HW_SYNDROME_NONE
		       : HW_SYNDROME_LOCAL_LENGTH;
}

enum hw_cqe_syndrome roce_read_wqe(struct soft_qp *qp, uint16_t counter, struct roce_wqe *wqe)
{
	struct soft_buffers rest;

	if (unlikely(!soft_sq_read(&qp->queue, counter, &wqe->control, &rest)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	uint8_t operation = operations[wqe->control.opcode];
	uint16_t traits = roce_opcodes[qp->transport | operation].traits;

	wqe->operation = operation;
	wqe->traits = traits;
	if (unlikely(operation == SENDS_NOTHING)) {
		wqe->buffers = rest;
		return HW_SYNDROME_NONE;
	}
	if (unlikely(operation == NOT_IMPLEMENTED || traits == 0 ||
		     !read_headers(qp, traits, wqe, &rest)))
		return HW_SYNDROME_LOCAL_QP_OPERATION;
	wqe->buffers = rest;

	enum hw_cqe_syndrome syndrome = soft_buffers_measure(
		soft_qp_keys(qp), rest, traits & (ROCE_IS_READ | ROCE_IS_ATOMIC), &wqe->length,
		&wqe->whole);

	if (unlikely(traits & (ROCE_IS_ATOMIC | ROCE_IS_FLUSH | ROCE_IS_ATOMIC_WRITE)) &&
	    syndrome == HW_SYNDROME_NONE)
		return check_special(qp, wqe);
	return syndrome;
}

bool roce_run_silent_wqe(struct soft_qp *qp, struct roce_wqe *wqe)
{
	const struct soft_wqe *control = &wqe->control;
	uint8_t result = HW_SYNDROME_NONE;

	if (control->opcode == HW_WQE_UMR)
		result = soft_run_umr(&qp->queue, rte_be_to_cpu_32(control->immediate),
				      &wqe->buffers);
	else if (control->opcode != HW_WQE_NOP)
		result = qp->transport == ROCE_UD || qp->transport == ROCE_DC ||
					 !read_transport_segments(qp, wqe, &wqe->buffers)
				 ? HW_SYNDROME_LOCAL_QP_OPERATION
				 : soft_run_cross_channel(&qp->queue, control->opcode,
							  &wqe->buffers);
	if (result != HW_SYNDROME_NONE) {
		if (result != SOFT_STILL_WAITING)
			soft_qp_fail_send(qp, result);
		return false;
	}
	qp->queue.sq.started += control->blocks;
	soft_sq_complete(&qp->queue, control->opcode, control->flags, control->blocks, 0);
	return qp->queue.state == HW_QP_RTS;
}

bool roce_path_from_vector(struct roce_path *path, const struct roce_port *port,
			   const struct hw_address_vector *vector)
{
	uint32_t index = rte_be_to_cpu_32(vector->index_flow) >> 20 & 0xff;
	struct roce_destination destination = {
		.source_port = rte_be_to_cpu_16(vector->source_port) | ROCE_FIRST_SOURCE_PORT,
		.qpn = rte_be_to_cpu_32(vector->qpn),
		.flow_label = rte_be_to_cpu_32(vector->index_flow),
		.traffic_class = vector->traffic_class,
		.hop_limit = vector->hop_limit,
		.priority = vector->rate_priority >> 1 & 7,
	};

	if (!port->is_enabled || index >= SOFT_ADDRESSES || !port->addresses[index].valid)
		return false;
	memcpy(destination.gid, vector->gid, sizeof(destination.gid));
	memcpy(&destination.mac, vector->mac, sizeof(vector->mac));
	roce_path_init(path, &port->addresses[index], &destination);
	return true;
}

static void write_dceth(const struct soft_qp *qp, struct roce_dceth *header)
{
	uint32_t position = RTE_MIN(qp->requester.next_psn - qp->resources->dc.first_psn,
				    ROCE_DC_UNKNOWN_POSITION);

	memcpy(&header->key, &qp->resources->dc.target, sizeof(header->key));
	header->session = rte_cpu_to_be_32(qp->resources->dc.session);
	header->position_qpn = rte_cpu_to_be_32(position << 24 | qp->queue.object.number);
}

void roce_write_prefix(const struct soft_qp *qp, const struct roce_wqe *wqe, uint8_t *headers)
{
	if (qp->transport == ROCE_XRC) {
		memcpy(headers - ROCE_XRCETH_BYTES, &wqe->xrc_srq, ROCE_XRCETH_BYTES);
	} else if (qp->transport == ROCE_DC) {
		write_dceth(qp, (struct roce_dceth *)headers - 1);
	} else if (qp->transport == ROCE_UD) {
		struct roce_deth *deth = (struct roce_deth *)headers - 1;

		deth->qkey = wqe->vector.qkey & RTE_BE32(CONTROLLED_QKEY)
				     ? rte_cpu_to_be_32(qp->qkey)
				     : wqe->vector.qkey;
		deth->source_qpn = rte_cpu_to_be_32(qp->source_qpn);
	}
}

bool roce_frame_send_long_piece(const struct roce_path *path, const struct roce_frame *frame,
				struct soft_piece source)
{
	struct access_call call;

	if (!soft_region_begin(source.region, &call, source.bytes, frame->length) ||
	    ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	roce_frame_send(path, frame, source.bytes);
	return access_end(true);
}

enum hw_cqe_syndrome roce_send_data_request(struct soft_qp *qp, const struct roce_wqe *wqe,
					    uint32_t offset)
{
	bool is_flush = wqe->traits & ROCE_IS_FLUSH;
	uint32_t length = wqe->traits & ROCE_IS_ATOMIC_WRITE ? ROCE_ATOMIC_BYTES : 0;
	struct roce_frame frame = roce_frame_begin(
		qp, &qp->path, qp->transport | wqe->operation, 0,
		(qp->requester.next_psn & ROCE_NUMBER_MASK) | ROCE_BTH_ACK_REQUEST, length);
	enum hw_cqe_syndrome syndrome =
		soft_buffers_gather(soft_qp_keys(qp), &wqe->buffers, 0, frame.payload, length);

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	roce_write_prefix(qp, wqe, frame.headers);
	if (is_flush)
		memcpy(frame.headers - ROCE_FETH_BYTES, &wqe->control.immediate, ROCE_FETH_BYTES);
	if (wqe->traits & ROCE_HAS_RETH)
		*(struct roce_reth *)frame.headers = (struct roce_reth){
			.address = rte_cpu_to_be_64(rte_be_to_cpu_64(wqe->remote_address) + offset),
			/* Soft-RoCE answers a repeat of an empty READ only if its key is 0. */
			.rkey = (wqe->traits & ROCE_IS_READ) && wqe->length == 0 ? 0 : wqe->rkey,
			.length = is_flush ? wqe->flush_length
					   : rte_cpu_to_be_32(wqe->length - offset),
		};
	else
		*(struct roce_atomic_eth *)frame.headers = (struct roce_atomic_eth){
			.address = wqe->remote_address,
			.rkey = wqe->rkey,
			.swap_or_add = wqe->atomic.swap_or_add,
			.compare = wqe->atomic.compare,
		};
	roce_frame_send(&qp->path, &frame, NULL);
	if (is_flush && flush_icrc_wants_rxe(qp)) {
		roce_append_icrcs(qp->roce);
		flush_icrc_rewrite(frame.ip + frame.covered);
	}
	return HW_SYNDROME_NONE;
}
