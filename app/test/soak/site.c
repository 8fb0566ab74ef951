/* SPDX-License-Identifier: BSD-3-Clause */
/* What clients and servers have in common: their objects, and the bytes of their messages. */
#include <sys/mman.h>

#include "member.h"

#define NOISE_STARTS (1u << 16)
#define DATAGRAM_BYTES 4096u
#define DEADLINE_MS 30000

static uint8_t noise[NOISE_STARTS + LONGEST];

void noise_make(void)
{
	struct random random = { { 0, board->seed, board->seed >> 16 } };

	random_fill(&random, noise, sizeof(noise));
}

uint32_t longest_message(const struct site *site)
{
	return site->kind == KIND_UD ? DATAGRAM_BYTES : LONGEST;
}

struct message message_of(const struct site *site, uint32_t number, uint32_t longest)
{
	uint64_t key = ((uint64_t)site->ticket << 32 | number) * UINT64_C(0x9e3779b97f4a7c15);
	struct random random = { { key >> 16, key >> 32, key >> 48 } };
	uint32_t halvings = random_below(&random, 12);
	uint32_t length = random_below(&random, (longest >> (halvings < 3 ? 0 : halvings)) + 1);
	uint32_t offset = random_below(&random, CELL_BYTES - length + 1);

	return (struct message){ noise + random_below(&random, NOISE_STARTS), length, offset };
}

void check_bytes(const struct site *site, const char *what, const uint8_t *found,
		 const uint8_t *expected, uint32_t length)
{
	uint32_t at = 0;

	note(BYTES_CHECKED, length);
	if (memcmp(found, expected, length) == 0)
		return;
	while (at < length - 1 && found[at] == expected[at])
		at++;
	give_up(site, "byte %u of %u in %s is %#x, not %#x", at, length, what, found[at],
		expected[at]);
}

uint8_t *guard(uint8_t *buffer, uint32_t length)
{
	memset(buffer, GUARD, length + 2 * GUARD_BYTES);
	return buffer + GUARD_BYTES;
}

void check_guards(const struct site *site, const uint8_t *buffer, uint32_t length)
{
	for (uint32_t i = 0; i < GUARD_BYTES; i++) {
		if (buffer[i] != GUARD || buffer[GUARD_BYTES + length + i] != GUARD)
			give_up(site, "a byte beside a buffer of %u has been written", length);
	}
}

void *region_create(const struct site *site, size_t bytes, uint32_t access, struct sluice_mr **mr)
{
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		give_up(site, "no memory for a region");
	called(sluice_mr_register(site->pd, memory, bytes, access, mr));
	note(REGIONS, 1);
	return memory;
}

void region_destroy(void *memory, size_t bytes, struct sluice_mr *mr)
{
	called(sluice_mr_deregister(mr));
	munmap(memory, bytes);
}

static void create_cq(struct site *site, unsigned int share)
{
	struct sluice_cq_attr attr = { .depth = 2 * CELLS, .share = share };

	site->owns_cq = below(2);
	site->cq = self.common_cqs[share];
	if (!site->owns_cq)
		return;
	attr.flags = (below(2) ? SLUICE_CQ_SINGLE_THREADED : 0) | (below(2) ? SLUICE_CQ_WIDE : 0);
	called(sluice_cq_create(self.device, &attr, &site->cq));
	note(CQS, 1);
}

static void create_srq(struct site *site)
{
	struct sluice_srq_attr attr = { .depth = RECEIVES, .sges = 2 };

	if (site->kind == KIND_XRC) {
		called(sluice_xrcd_create(self.device, &site->xrcd));
		attr.xrcd = site->xrcd;
		attr.cq = site->cq;
	}
	called(sluice_srq_create(site->pd, &attr, &site->srq));
	note(SRQS, 1);
}

static void create_qps(struct site *site, uint32_t address_index, bool is_server)
{
	static const uint32_t transports[KINDS][2] = {
		[KIND_RC] = { SLUICE_TRANSPORT_RC, SLUICE_TRANSPORT_RC },
		[KIND_XRC] = { SLUICE_TRANSPORT_XRC_INITIATOR, SLUICE_TRANSPORT_XRC_TARGET },
		[KIND_DC] = { SLUICE_TRANSPORT_DC_INITIATOR, SLUICE_TRANSPORT_DC_TARGET },
		[KIND_UC] = { SLUICE_TRANSPORT_UC, SLUICE_TRANSPORT_UC },
		[KIND_UD] = { SLUICE_TRANSPORT_UD, SLUICE_TRANSPORT_UD },
	};
	bool is_dc_target = is_server && site->kind == KIND_DC;
	struct sluice_qp_attr attr = {
		.transport = transports[site->kind][is_server],
		.send_cq = site->cq,
		.flags = below(2) ? SLUICE_QP_SINGLE_THREADED : 0,
		.access = REMOTE_RIGHTS,
		.address_index = address_index,
		.send_depth = CELLS,
		.recv_depth = RECEIVES,
		.send_sges = 2,
		.recv_sges = 2,
		.inline_bytes = INLINE_BYTES,
		.qkey = site->kind == KIND_UD ? QKEY : 0,
		.srq = site->xrcd == NULL ? site->srq : NULL,
		.xrcd = site->xrcd,
		.dc_key = is_dc_target ? site->ticket : 0,
	};

	if (site->kind != KIND_XRC && site->kind != KIND_UD && below(2) &&
	    (sluice_cq_flags(site->cq) & SLUICE_CQ_WIDE))
		attr.inline_receive_bytes = 64;
	for (unsigned int i = 0; i < (is_dc_target ? DC_TARGETS : 1); i++) {
		called(sluice_qp_create(site->pd, &attr, &site->qps[i]));
		note(QPS, 1);
	}
}

void site_create(struct site *site, const struct ask *ask, unsigned int share, bool is_server)
{
	site->kind = ask->kind;
	site_progressed(site);
	called(sluice_pd_create(self.device, &site->pd));
	site->buffers =
		region_create(site, CELLS * CELL_BYTES, SLUICE_ACCESS_LOCAL_WRITE, &site->mr);
	create_cq(site, share);
	if (is_server && (site->kind == KIND_XRC || site->kind == KIND_DC ||
			  (site->kind != KIND_UC && below(2))))
		create_srq(site);
	create_qps(site, ask->address_index, is_server);
}

void site_connect(const struct site *site, const struct sluice_endpoint *remote, uint32_t mtu)
{
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_MTU, .mtu = mtu };

	if (site->kind != KIND_UD && site->kind != KIND_DC)
		called(sluice_qp_connect(site->qps[0], remote, &params));
}

void site_destroy_qps(struct site *site)
{
	for (unsigned int i = 0; i < DC_TARGETS; i++) {
		called(sluice_qp_destroy(site->qps[i]));
		site->qps[i] = NULL;
	}
}

void site_destroy(struct site *site)
{
	site_destroy_qps(site);
	called(sluice_srq_destroy(site->srq));
	called(sluice_xrcd_destroy(site->xrcd));
	if (site->owns_cq)
		called(sluice_cq_destroy(site->cq));
	region_destroy(site->buffers, CELLS * CELL_BYTES, site->mr);
	called(sluice_pd_destroy(site->pd));
	*site = (struct site){ 0 };
}

void site_progressed(struct site *site)
{
	site->deadline_ms = self.awake_ms + DEADLINE_MS;
}

void site_check_deadline(const struct site *site, const char *awaited)
{
	if (self.awake_ms > site->deadline_ms)
		give_up(site, "%s has not come in %d ms", awaited, DEADLINE_MS);
}
