/* SPDX-License-Identifier: BSD-3-Clause */
#include "roce/request.h"

#include "roce/dc.h"
#include "roce/flush_icrc.h"

/* A Q_Key with this bit is not for a WQE to give, and stands for the QP's own. */
#define CONTROLLED_QKEY 0x80000000u

bool roce_path_from_vector(struct roce_path *path, const struct soft_hca *hca,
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

	if (!hca->function.roce_enabled || index >= SOFT_ADDRESSES ||
	    !hca->function.addresses[index].valid)
		return false;
	memcpy(destination.gid, vector->gid, sizeof(destination.gid));
	memcpy(&destination.mac, vector->mac, sizeof(vector->mac));
	roce_path_init(path, &hca->function.addresses[index], &destination);
	return true;
}

void roce_write_prefix(const struct soft_qp *qp, const struct soft_work *work, uint8_t *headers)
{
	if (qp->transport == ROCE_XRC) {
		memcpy(headers - ROCE_XRCETH_BYTES, &work->xrc_srq, ROCE_XRCETH_BYTES);
	} else if (qp->transport == ROCE_DC) {
		dc_write_header(qp, (struct roce_dceth *)headers - 1);
	} else if (qp->transport == ROCE_UD) {
		struct roce_deth *deth = (struct roce_deth *)headers - 1;

		deth->qkey = work->vector.qkey & RTE_BE32(CONTROLLED_QKEY)
				     ? rte_cpu_to_be_32(qp->qkey)
				     : work->vector.qkey;
		deth->source_qpn = rte_cpu_to_be_32(qp->source_qpn);
	}
}

/* The frame counts as sent only after its copy. */
bool roce_frame_send_long_piece(struct link *link, const struct roce_path *path,
				const struct roce_frame *frame, struct soft_piece source)
{
	struct access_call call;

	if (!soft_region_begin(source.region, &call, source.bytes, frame->length) ||
	    ACCESS_HAS_FAULTED(&call))
		return access_end(false);
	roce_frame_send(link, path, frame, source.bytes);
	return access_end(true);
}

enum hw_cqe_syndrome roce_send_data_request(struct soft_qp *qp, const struct soft_work *work,
					    uint32_t offset)
{
	struct link *link = &qp->queue.share->link;
	bool is_flush = work->traits & ROCE_IS_FLUSH;
	uint32_t length = work->traits & ROCE_IS_ATOMIC_WRITE ? ROCE_ATOMIC_BYTES : 0;
	struct roce_frame frame = roce_frame_begin(
		link, &qp->path, qp->transport | work->operation, 0,
		(qp->requester.next_psn & ROCE_NUMBER_MASK) | ROCE_BTH_ACK_REQUEST, length);
	enum hw_cqe_syndrome syndrome =
		soft_buffers_gather(qp->hca, &work->buffers, 0, frame.payload, length);

	if (syndrome != HW_SYNDROME_NONE)
		return syndrome;
	roce_write_prefix(qp, work, frame.headers);
	if (is_flush)
		memcpy(frame.headers - ROCE_FETH_BYTES, &work->immediate, ROCE_FETH_BYTES);
	if (work->traits & ROCE_HAS_RETH)
		*(struct roce_reth *)frame.headers = (struct roce_reth){
			.address =
				rte_cpu_to_be_64(rte_be_to_cpu_64(work->remote_address) + offset),
			/* Soft-RoCE answers a repeat of an empty READ only if its key is 0. */
			.rkey = (work->traits & ROCE_IS_READ) && work->length == 0 ? 0 : work->rkey,
			.length = is_flush ? work->flush_length
					   : rte_cpu_to_be_32(work->length - offset),
		};
	else
		*(struct roce_atomic_eth *)frame.headers = (struct roce_atomic_eth){
			.address = work->remote_address,
			.rkey = work->rkey,
			.swap_or_add = work->atomic.swap_or_add,
			.compare = work->atomic.compare,
		};
	roce_frame_send(link, &qp->path, &frame, NULL);
	if (is_flush && flush_icrc_wants_rxe(qp)) {
		link_seal(link);
		flush_icrc_rewrite(frame.ip + frame.covered);
	}
	return HW_SYNDROME_NONE;
}
