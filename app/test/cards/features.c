/* SPDX-License-Identifier: BSD-3-Clause */
/* One short use of each feature that depends on the device's capabilities. */
#include <rte_mbuf.h>

#include "topics.h"

static int create_qp(struct fixture *f, struct sluice_qp_attr attr, struct sluice_qp **qp)
{
	attr.send_cq = attr.send_cq != NULL ? attr.send_cq : f->a.cq;
	return sluice_qp_create(f->pd, &attr, qp);
}

static int make_qp(struct fixture *f, struct sluice_qp_attr attr)
{
	struct sluice_qp *qp;
	int error = create_qp(f, attr, &qp);

	return error != 0 ? error : sluice_qp_destroy(qp);
}

/* On a QP that is connected to itself. Either opcode leaves 42 in the second word. */
static int carry(struct fixture *f, struct sluice_qp_attr attr, enum sluice_opcode opcode)
{
	static uint64_t words[2];
	struct sluice_endpoint endpoint;
	struct sluice_qp *qp = NULL;
	struct sluice_mr *mr = NULL;

	attr.access = opcode == SLUICE_OP_WRITE ? SLUICE_ACCESS_REMOTE_WRITE
						: SLUICE_ACCESS_REMOTE_ATOMIC;
	words[0] = 42;
	words[1] = 0;
	int error = sluice_mr_register(f->pd, words, sizeof(words), attr.access, &mr);

	if (error == 0)
		error = create_qp(f, attr, &qp);
	if (error == 0)
		error = sluice_qp_endpoint(qp, &endpoint);
	if (error == 0)
		error = sluice_qp_connect(qp, &endpoint, NULL);
	if (error == 0) {
		struct sluice_sge sge = { words, sizeof(words[0]), sluice_mr_lkey(mr) };

		post_one(qp, (struct sluice_send){ .opcode = opcode,
						   .flags = SLUICE_SEND_SIGNALED,
						   .sges = &sge,
						   .sge_count = 1,
						   .remote_address = (uintptr_t)&words[1],
						   .rkey = sluice_mr_rkey(mr),
						   .swap_or_add = 42 });
		expect_completion(f, f->a.cq, 0, SLUICE_SUCCESS);
		for (uint64_t started = now_ms(); words[1] != 42;)
			fixture_wait(f, started);
	}
	assert_ok(sluice_qp_destroy(qp));
	assert_ok(sluice_mr_deregister(mr));
	return error;
}

static int use_rc(struct fixture *f)
{
	return carry(f, (struct sluice_qp_attr){ 0 }, SLUICE_OP_WRITE);
}

static int use_uc(struct fixture *f)
{
	return carry(f, (struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UC },
		     SLUICE_OP_WRITE);
}

static int use_atomics(struct fixture *f)
{
	return carry(f, (struct sluice_qp_attr){ 0 }, SLUICE_OP_FETCH_ADD);
}

static int use_inline_receive(struct fixture *f)
{
	return carry(f, (struct sluice_qp_attr){ .inline_receive_bytes = 8 }, SLUICE_OP_WRITE);
}

static int use_cross_channel(struct fixture *f)
{
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_CROSS_CHANNEL };
	int error = sluice_cq_create(f->device,
				     &(struct sluice_cq_attr){ .flags = SLUICE_CQ_IGNORE_OVERRUN },
				     &attr.send_cq);

	if (error == 0)
		error = make_qp(f, attr);
	assert_ok(sluice_cq_destroy(attr.send_cq));
	return error;
}

static int use_qp1(struct fixture *f)
{
	return make_qp(f, (struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD,
						   .flags = SLUICE_QP_GSI });
}

static int use_multicast(struct fixture *f)
{
	struct sluice_qp *qp = NULL;
	struct sluice_gid group;
	int error = create_qp(f, (struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD }, &qp);

	assert_ok(sluice_gid_parse("ff0e::1", &group));
	if (error == 0)
		error = sluice_multicast_attach(qp, &group);
	if (error == 0)
		error = sluice_multicast_detach(qp, &group);
	assert_ok(sluice_qp_destroy(qp));
	return error;
}

static int block_own_multicast(struct fixture *f)
{
	return make_qp(f, (struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_UD,
						   .flags = SLUICE_QP_BLOCK_MULTICAST_LOOPBACK });
}

static int use_srq(struct fixture *f)
{
	struct sluice_srq *srq;
	int error = sluice_srq_create(f->pd, NULL, &srq);

	return error != 0 ? error : sluice_srq_destroy(srq);
}

static int use_xrc(struct fixture *f)
{
	return make_qp(f, (struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_XRC_INITIATOR });
}

static int use_dc(struct fixture *f)
{
	return make_qp(f, (struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
}

static int use_fast_registration(struct fixture *f)
{
	struct sluice_mr *mr;
	int error = sluice_mr_create_fast(f->pd, 1, &mr);

	return error != 0 ? error : sluice_mr_deregister(mr);
}

static int use_windows(struct fixture *f)
{
	struct sluice_mw *mw;
	int error = sluice_mw_create(f->pd, SLUICE_WINDOW_TYPE_2, &mw);

	return error != 0 ? error : sluice_mw_destroy(mw);
}

static int resize_cq(struct fixture *f)
{
	return sluice_cq_resize(f->a.cq, 1000);
}

static int read_clock(struct fixture *f)
{
	uint64_t ticks;

	return sluice_clock_read(f->device, &ticks);
}

static int read_counters(struct fixture *f)
{
	return RTE_MIN(sluice_device_counters(f->device, NULL, 0), 0);
}

static int use_frames(struct fixture *f)
{
	struct sluice_frames *frames;
	int error = sluice_frames_create(f->device, NULL, &frames);

	return error != 0 ? error : sluice_frames_destroy(frames);
}

/* Steers frames to one queue, and then changes the flags to these, or makes the port's tap too. */
static int steer(struct fixture *f, uint32_t queue_flags, uint32_t later_flags, bool taps)
{
	static struct rte_mempool *pool;
	struct sluice_steering *steering = NULL;
	struct sluice_ethq *queue = NULL;
	struct sluice_steering_attr attr = { .table = &queue,
					     .table_size = 1,
					     .hashes = SLUICE_STEERING_HASH_IPV4_UDP };

	if (pool == NULL)
		pool = rte_pktmbuf_pool_create("cards", 63, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
					       SOCKET_ID_ANY);
	assert_non_null(pool);
	int error = sluice_ethq_create(
		f->device,
		&(struct sluice_ethq_attr){ .pool = pool, .depth = 8, .flags = queue_flags },
		&queue);

	if (error == 0)
		error = sluice_ethq_start(queue);
	if (error == 0)
		error = sluice_steering_create(f->device, &attr, &steering);
	attr.flags = later_flags;
	if (error == 0)
		error = taps ? use_frames(f) : sluice_steering_modify(steering, &attr);
	assert_ok(sluice_steering_destroy(steering));
	assert_ok(sluice_ethq_destroy(queue));
	return error;
}

static int use_steering(struct fixture *f)
{
	return steer(f, 0, SLUICE_STEERING_PROMISCUOUS, false);
}

static int strip_vlans(struct fixture *f)
{
	return steer(f, SLUICE_ETHQ_STRIP_VLAN, 0, false);
}

static int check_checksums(struct fixture *f)
{
	return steer(f, SLUICE_ETHQ_CHECKSUM, 0, false);
}

static int change_loopback(struct fixture *f)
{
	return steer(f, 0, SLUICE_STEERING_LOOPBACK, false);
}

static int steer_beside_frames(struct fixture *f)
{
	return steer(f, 0, 0, true);
}

#define KEYS " log_max_klm_list_size umr_modify_entity_size_disabled "
#define FRAMES \
	" eth_net_offloads nic_flow_table ft_support log_max_ft_size outer_dmac outer_ether_type " \
	"outer_ip_protocol "
#define STEERING FRAMES "max_ft_level outer_first_vid outer_frag "

const struct feature features[] = {
	{ "RC", use_rc, "", "" },
	{ "counters", read_counters, "", "" },
	{ "UC", use_uc, " uc ", "SLUICE_CAP_UC" },
	{ "atomics", use_atomics,
	  " atomic supported_atomic_req_8B_endianness_mode_1 atomic_size_qp ",
	  "SLUICE_CAP_ATOMIC" },
	{ "inline receive", use_inline_receive, " sctr_data_cqe ", "SLUICE_CAP_INLINE_RECEIVE" },
	{ "cross-channel", use_cross_channel, " cd cq_oi ", "SLUICE_CAP_CROSS_CHANNEL" },
	{ "QP 1", use_qp1, " ud ", "SLUICE_CAP_UD" },
	{ "multicast", use_multicast, " ud max_qp_mcg ", "lacks SLUICE_CAP_" },
	{ "blocking multicast", block_own_multicast, " ud max_qp_mcg block_lb_mc ",
	  "lacks SLUICE_CAP_" },
	{ "SRQs", use_srq, " log_max_srq ", "SLUICE_CAP_SRQ" },
	{ "XRC", use_xrc, " log_max_srq xrc ", "SLUICE_CAP_XRC" },
	{ "DC", use_dc, " log_max_srq xrc dct ", "SLUICE_CAP_DC" },
	{ "fast registration", use_fast_registration, KEYS, "SLUICE_CAP_FAST_REGISTRATION" },
	{ "windows", use_windows, KEYS "imaicl umr_indirect_mkey_disabled ", "SLUICE_CAP_WINDOWS" },
	{ "resizing", resize_cq, " cq_resize ", "resize a CQ" },
	{ "the clock", read_clock, " device_frequency_khz qp_ts_format rq_ts_format ", "clock" },
	{ "frames", use_frames, FRAMES, NULL },
	{ "steering", use_steering, STEERING, NULL },
	{ "stripping tags", strip_vlans, STEERING "vlan_cap ", "strip VLAN tags" },
	{ "checksums", check_checksums, STEERING "csum_cap ", "check checksums" },
	{ "loopback", change_loopback, STEERING "self_lb_en_modifiable ", NULL },
	{ "steering beside frames", steer_beside_frames, STEERING "nic_rx_multi_path_tirs ", NULL },
};
const size_t feature_count = COUNT_OF(features);
