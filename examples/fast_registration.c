/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reading blocks as storage protocols do. For each, the client registers scattered pages by work
 * request and sends their key. The server writes the block there, and its answer ends the key.
 *
 * Usage: fast_registration [DEVICE]
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <rte_malloc.h>

#include <sluice.h>

#define BLOCKS 1000
#define PAGE 4096
#define PAGES 16
#define BLOCK_BYTES (PAGES * PAGE)
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

struct side {
	struct sluice_cq *cq;
	struct sluice_qp *qp;
};

static struct sluice_pd *pd;
static struct side client, server;
static uint8_t *disk;

static void post(struct side *side, const struct sluice_send *requests, uint16_t count)
{
	if (sluice_post_send(side->qp, requests, count) != count)
		errx(1, "cannot post");
}

/* If nothing answers, a request completes with an error. */
static struct sluice_completion await(struct side *side)
{
	struct sluice_completion done;

	for (int polled = 0; polled == 0;)
		CHECK(polled = sluice_cq_poll(side->cq, &done, 1));
	return done;
}

static struct sluice_completion await_success(struct side *side)
{
	struct sluice_completion done = await(side);

	if (done.status != SLUICE_SUCCESS)
		errx(1, "%s", sluice_status_text(done.status));
	return done;
}

/* The pages become one range at address 0, with a new key. No firmware command is needed. */
static void ask(struct sluice_mr *region, void *const *pages)
{
	CHECK(sluice_mr_set_pages(
		region, &(struct sluice_page_list){ pages, PAGES, PAGE, 0, BLOCK_BYTES }));
	struct sluice_send requests[] = {
		{ .opcode = SLUICE_OP_FAST_REGISTER,
		  .fast_register = { region, SLUICE_ACCESS_REMOTE_WRITE } },
		{ .opcode = SLUICE_OP_SEND_IMM,
		  .flags = SLUICE_SEND_SIGNALED,
		  .imm = sluice_mr_rkey(region) },
	};

	CHECK(sluice_post_recv(client.qp, &(struct sluice_recv){ 0 }, 1));
	CHECK(sluice_post_recv(server.qp, &(struct sluice_recv){ 0 }, 1));
	post(&client, requests, 2);
	await_success(&client);
}

/* The disk is DPDK's memory, which the PD's own key reaches with no registration. */
static void answer(uint32_t key)
{
	struct sluice_sge block = { disk, BLOCK_BYTES, sluice_pd_lkey(pd) };
	struct sluice_send requests[] = {
		{ .opcode = SLUICE_OP_WRITE, .sges = &block, .sge_count = 1, .rkey = key },
		{ .opcode = SLUICE_OP_SEND_INVALIDATE,
		  .flags = SLUICE_SEND_SIGNALED,
		  .invalidate_key = key },
	};

	post(&server, requests, 2);
}

static void read_block(struct sluice_mr *region, uint8_t *cache, unsigned int number)
{
	void *pages[PAGES];

	for (size_t i = 0; i < PAGES; i++) {
		pages[i] = cache + (i * 7 + number) % PAGES * PAGE;
		memset(disk + i * PAGE, (uint8_t)(number + i), PAGE);
	}
	ask(region, pages);
	answer(await_success(&server).imm);
	await_success(&server);
	if (await_success(&client).invalidated_key != sluice_mr_rkey(region))
		errx(1, "the server has left the key valid");
	for (size_t i = 0; i < PAGES; i++) {
		if (memcmp(pages[i], disk + i * PAGE, PAGE) != 0)
			errx(1, "page %zu of block %u is wrong", i, number);
	}
}

static void open_side(struct sluice_device *device, struct side *side,
		      struct sluice_endpoint *endpoint)
{
	CHECK(sluice_cq_create(device, NULL, &side->cq));
	struct sluice_qp_attr attr = { .send_cq = side->cq,
				       .flags = SLUICE_QP_KEY_OPERATIONS,
				       .access = SLUICE_ACCESS_REMOTE_WRITE };

	CHECK(sluice_qp_create(pd, &attr, &side->qp));
	CHECK(sluice_qp_endpoint(side->qp, endpoint));
}

int main(int argc, char **argv)
{
	struct sluice_endpoint of_client, of_server;
	struct sluice_device *device;
	struct sluice_mr *region;

	CHECK(sluice_eal_init(1, argv, 0));
	CHECK(sluice_device_open(argc > 1 ? argv[1] : "soft", &device));
	CHECK(sluice_device_await_link(device, 30000)); /* A card's link takes seconds. */
	CHECK(sluice_pd_create(device, &pd));
	open_side(device, &client, &of_client);
	open_side(device, &server, &of_server);
	CHECK(sluice_qp_connect(client.qp, &of_server, NULL));
	CHECK(sluice_qp_connect(server.qp, &of_client, NULL));
	CHECK(sluice_mr_create_fast(pd, PAGES, &region));
	uint8_t *cache = rte_malloc(NULL, BLOCK_BYTES, PAGE);

	disk = rte_malloc(NULL, BLOCK_BYTES, 0);
	if (cache == NULL || disk == NULL)
		errx(1, "out of DPDK memory");

	for (unsigned int number = 0; number < BLOCKS; number++)
		read_block(region, cache, number);
	printf("%d blocks of %d bytes arrived whole\n", BLOCKS, BLOCK_BYTES);
	answer(sluice_mr_rkey(region));
	printf("the last key again: %s\n", sluice_status_text(await(&server).status));

	CHECK(sluice_qp_destroy(client.qp) | sluice_qp_destroy(server.qp));
	CHECK(sluice_cq_destroy(client.cq) | sluice_cq_destroy(server.cq));
	CHECK(sluice_mr_deregister(region));
	CHECK(sluice_pd_destroy(pd));
	CHECK(sluice_device_close(device));
	rte_free(cache);
	rte_free(disk);
	CHECK(fflush(stdout));
	return 0;
}
