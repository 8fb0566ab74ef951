/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer.h"

#define RECEIVES 64
#define SLOT_BYTES 1024

struct sluice_listener *far_listener;
static struct end gsi;
static struct sluice_ah *to_far;

int peer_open_nodes(void **state)
{
	(void)state;
	nodes_open("ip=" NEAR_IP "/24,mtu=2048", "ip=" FAR_IP "/24,mtu=2048");
	return 0;
}

int peer_start(void **state)
{
	struct fixture *fixture = &near.fixture;
	struct sluice_ah_attr path = { .gid = gid_of(FAR_IP) };
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UD, .flags = SLUICE_QP_GSI };

	(void)state;
	end_create(fixture, &gsi, NULL, NULL);
	assert_ok(sluice_qp_destroy(gsi.qp));
	attr.send_cq = gsi.cq;
	assert_ok(sluice_qp_create(fixture->pd, &attr, &gsi.qp));
	for (uint64_t slot = 1; slot <= RECEIVES; slot++)
		post_receive(&gsi, slot, slot * SLOT_BYTES, SLOT_BYTES);
	memcpy(path.mac, far.fixture.attr.mac, sizeof(path.mac));
	assert_ok(sluice_ah_create(fixture->pd, &path, &to_far));
	assert_ok(sluice_neigh_create(fixture->device, NULL, &near.neigh));
	assert_ok(sluice_cm_create(far.fixture.device, NULL, &far.cm));
	assert_ok(sluice_cm_listen(far.cm, NULL, PORT, &(struct sluice_listen_attr){ .backlog = 2 },
				   &far_listener));
	return 0;
}

int peer_stop(void **state)
{
	assert_ok(sluice_cm_unlisten(far_listener));
	assert_ok(sluice_ah_destroy(to_far));
	end_destroy(&gsi);
	return nodes_clear(state);
}

void peer_vanish(void)
{
	assert_ok(sluice_ah_destroy(to_far));
	end_destroy(&gsi);
	node_close(&near);
}

struct mad mad_request(uint32_t id, uint32_t qpn)
{
	const struct sluice_gid from = gid_of(NEAR_IP), to = gid_of(FAR_IP);

	return mad_request_between(&from, &to, PORT, id, qpn);
}

static void send_bytes(struct sluice_ah *ah, const struct mad *mad, uint32_t length)
{
	struct sluice_sge sge = end_sge(&gsi, 0, length);

	memcpy(gsi.memory, mad, sizeof(*mad));
	post_one(gsi.qp, (struct sluice_send){ .opcode = SLUICE_OP_SEND,
					       .flags = SLUICE_SEND_SIGNALED,
					       .sges = &sge,
					       .sge_count = 1,
					       .datagram = { ah, 1, SLUICE_GSI_QKEY } });
	nodes_idle(0);
}

void peer_send_bytes(const struct mad *mad, uint32_t length)
{
	send_bytes(to_far, mad, length);
}

void peer_send_through(struct sluice_ah *ah, struct mad mad)
{
	send_bytes(ah, &mad, sizeof(mad));
	peer_expect_nothing();
}

void peer_send(struct mad mad)
{
	peer_send_bytes(&mad, sizeof(mad));
}

static bool receive(struct mad *mad)
{
	struct sluice_completion done;

	while (sluice_cq_poll(gsi.cq, &done, 1) == 1) {
		assert_ok(done.status);
		if (done.opcode != SLUICE_OP_RECV)
			continue;
		assert_int_equal(done.length, SLUICE_GRH_BYTES + sizeof(*mad));
		memcpy(mad, gsi.memory + done.id * SLOT_BYTES + SLUICE_GRH_BYTES, sizeof(*mad));
		post_receive(&gsi, done.id, done.id * SLOT_BYTES, SLOT_BYTES);
		return true;
	}
	return false;
}

struct mad peer_expect_after(const struct mad *repeated, int kind)
{
	uint64_t started = now_ms();
	struct mad mad;

	while (!receive(&mad) || (repeated != NULL && memcmp(&mad, repeated, sizeof(mad)) == 0))
		nodes_step(started);
	assert_int_equal(mad_get(&mad, 0, 4), 0x01070203);
	assert_int_equal(mad_get(&mad, AT_KIND, 2), kind);
	return mad;
}

struct mad peer_expect(int kind)
{
	return peer_expect_after(NULL, kind);
}

void peer_expect_rejection(enum sluice_cm_reason reason)
{
	struct mad rej = peer_expect(REJ);

	assert_int_equal(mad_get(&rej, AT_REJ_REASON, 2), reason);
}

uint32_t peer_count_messages(void)
{
	uint32_t count = 0;

	for (struct mad mad; receive(&mad);)
		count++;
	return count;
}

void peer_expect_nothing(void)
{
	struct mad mad;

	nodes_idle(2);
	assert_false(receive(&mad));
}
