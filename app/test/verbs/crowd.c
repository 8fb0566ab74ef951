/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * sluice-run verbs-crowd PROCESSES SECONDS LONGEST-PAUSE-MS SEED
 *
 * Each process has an RC QP to each other, with the usual timeout of half a second in all. On each
 * it SENDs, WRITEs, READs that back and adds to a counter, over and over, and every byte is
 * checked. Meanwhile the parent stops and resumes them at random. Half of them poll, and half
 * sleep.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "ends.h"

#define MOST_RANKS 256
#define MOST_BYTES 20000
#define RECEIVES 2

/* What one process keeps for one peer. Peers write to `written` and `counter`. */
struct lane {
	uint64_t counter;
	uint8_t source[MOST_BYTES];
	uint8_t written[MOST_BYTES];
	uint8_t read_back[MOST_BYTES];
	uint8_t received[RECEIVES][MOST_BYTES];
	uint64_t old_counter;
	uint64_t rounds_done;
	uint64_t receives_done;
	struct ibv_qp *qp;
};

static struct {
	unsigned int opened, connected, finished;
	bool ends;
	uint64_t rounds, bytes, fewest_rounds[MOST_RANKS];
	struct card cards[MOST_RANKS][MOST_RANKS];
} * board;

static unsigned int ranks, rank;
static struct lane *lanes;
static struct end own;

static uint32_t next_random(uint32_t *seed)
{
	*seed = *seed * 1664525 + 1013904223;
	return *seed >> 8;
}

/* Returns the length of a message, and writes it. */
static uint32_t compose(uint8_t *bytes, unsigned int from, unsigned int to, uint64_t round)
{
	uint32_t seed = (from * MOST_RANKS + to) * 2654435761U + round * 40503;
	uint32_t length = 1 + next_random(&seed) % (round % 4 == 0 ? MOST_BYTES : 200);

	for (uint32_t i = 0; i < length; i++)
		bytes[i] = next_random(&seed);
	return length;
}

static void post_receive(unsigned int peer, uint64_t number)
{
	struct ibv_sge sge = { (uintptr_t)lanes[peer].received[number % RECEIVES], MOST_BYTES,
			       own.mr->lkey };
	struct ibv_recv_wr request = { .wr_id = peer, .sg_list = &sge, .num_sge = 1 }, *bad;

	assert_ok(ibv_post_recv(lanes[peer].qp, &request, &bad));
}

static void post_round(unsigned int peer)
{
	struct lane *lane = &lanes[peer];
	const struct card *card = &board->cards[peer][rank];
	uint32_t length = compose(lane->source, rank, peer, lane->rounds_done);
	struct ibv_sge source = { (uintptr_t)lane->source, length, own.mr->lkey };
	struct ibv_sge back = { (uintptr_t)lane->read_back, length, own.mr->lkey };
	struct ibv_sge old = { (uintptr_t)&lane->old_counter, sizeof(uint64_t), own.mr->lkey };
	uint64_t written = card->address + offsetof(struct lane, written);
	struct ibv_send_wr *bad, requests[] = {
		{ .opcode = IBV_WR_SEND, .sg_list = &source },
		{ .opcode = IBV_WR_RDMA_WRITE,
		  .sg_list = &source,
		  .wr.rdma = { written, card->rkey } },
		{ .opcode = IBV_WR_RDMA_READ,
		  .sg_list = &back,
		  .wr.rdma = { written, card->rkey } },
		{ .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		  .sg_list = &old,
		  .send_flags = IBV_SEND_SIGNALED,
		  .wr.atomic = { card->address, 1, 0, card->rkey } },
	};

	for (size_t i = 0; i < 4; i++) {
		requests[i].wr_id = peer;
		requests[i].num_sge = 1;
		requests[i].next = i < 3 ? &requests[i + 1] : NULL;
	}
	assert_ok(ibv_post_send(lane->qp, requests, &bad));
}

/* Returns whether it was the last of its lane's rounds. */
static bool check(const struct ibv_wc *completion)
{
	static uint8_t expected[MOST_BYTES];
	unsigned int peer = completion->wr_id;
	struct lane *lane = &lanes[peer];

	assert_int_equal(completion->status, IBV_WC_SUCCESS);
	if (completion->opcode == IBV_WC_RECV) {
		uint32_t length = compose(expected, peer, rank, lane->receives_done);

		assert_int_equal(completion->byte_len, length);
		assert_ok(memcmp(lane->received[lane->receives_done % RECEIVES], expected, length));
		post_receive(peer, lane->receives_done++);
		return false;
	}
	uint32_t length = compose(expected, rank, peer, lane->rounds_done);

	assert_ok(memcmp(lane->read_back, expected, length));
	assert_int_equal(lane->old_counter, lane->rounds_done++);
	__atomic_add_fetch(&board->rounds, 1, __ATOMIC_RELAXED);
	__atomic_add_fetch(&board->bytes, 3 * (uint64_t)length, __ATOMIC_RELAXED);
	if (__atomic_load_n(&board->ends, __ATOMIC_RELAXED))
		return true;
	post_round(peer);
	return false;
}

static void await_all(const unsigned int *count)
{
	uint64_t deadline = now_ms() + DEADLINE_MS;

	while (__atomic_load_n(count, __ATOMIC_ACQUIRE) < ranks) {
		assert_true(now_ms() < deadline);
		usleep(10000);
	}
}

static void meet_all(void)
{
	lanes = calloc(ranks, sizeof(*lanes));
	own.context = open_context();
	own.pd = ibv_alloc_pd(own.context);
	own.channel = ibv_create_comp_channel(own.context);
	own.cq = ibv_create_cq(own.context, MOST_RANKS * 16, NULL, own.channel, 0);
	own.mr = ibv_reg_mr(own.pd, lanes, ranks * sizeof(*lanes), EVERY_RIGHT);
	assert_true(own.cq != NULL && own.mr != NULL);
	for (unsigned int peer = 0; peer < ranks; peer++) {
		struct card *card = &board->cards[rank][peer];

		lanes[peer].qp = ibv_create_qp(
			own.pd, &(struct ibv_qp_init_attr){ .send_cq = own.cq,
							    .recv_cq = own.cq,
							    .cap = { 4, RECEIVES, 1, 1, 0 },
							    .qp_type = IBV_QPT_RC });
		assert_non_null(lanes[peer].qp);
		*card = (struct card){ .qpn = lanes[peer].qp->qp_num,
				       .rkey = own.mr->rkey,
				       .address = (uintptr_t)&lanes[peer] };
		assert_ok(ibv_query_gid(own.context, 1, 0, &card->gid));
	}
	__atomic_add_fetch(&board->opened, 1, __ATOMIC_RELEASE);
	await_all(&board->opened);
	for (unsigned int peer = 0; peer < ranks; peer++) {
		own.qp = lanes[peer].qp;
		end_connect(&own, &board->cards[peer][rank], 14);
		for (unsigned int i = 0; i < RECEIVES; i++)
			post_receive(peer, i);
	}
	__atomic_add_fetch(&board->connected, 1, __ATOMIC_RELEASE);
	await_all(&board->connected);
}

static void sleep_until_completion(void)
{
	struct ibv_cq *cq;
	void *context;

	assert_ok(ibv_req_notify_cq(own.cq, 0));
	if (!is_readable(own.channel->fd, 100))
		return;
	assert_ok(ibv_get_cq_event(own.channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
}

static void run_rank(void)
{
	unsigned int busy = ranks - 1;
	struct ibv_wc completion;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	meet_all();
	for (unsigned int peer = 0; peer < ranks; peer++) {
		if (peer != rank)
			post_round(peer);
	}
	for (bool is_last_look = false;;) {
		int count = ibv_poll_cq(own.cq, 1, &completion);

		assert_in_range(count, 0, 1);
		if (count == 1 && check(&completion) && --busy == 0)
			__atomic_add_fetch(&board->finished, 1, __ATOMIC_RELEASE);
		if (count == 1)
			continue;
		if (is_last_look)
			break;
		is_last_look = __atomic_load_n(&board->finished, __ATOMIC_ACQUIRE) == ranks;
		if (rank % 2 == 1 && !is_last_look)
			sleep_until_completion();
	}
	board->fewest_rounds[rank] = UINT64_MAX;
	for (unsigned int peer = 0; peer < ranks; peer++) {
		struct ibv_qp_init_attr made_with;
		struct ibv_qp_attr attr;

		assert_ok(ibv_query_qp(lanes[peer].qp, &attr, IBV_QP_STATE, &made_with));
		assert_int_equal(attr.qp_state, IBV_QPS_RTS);
		assert_int_equal(lanes[peer].receives_done, lanes[peer].counter);
		if (peer != rank && lanes[peer].rounds_done < board->fewest_rounds[rank])
			board->fewest_rounds[rank] = lanes[peer].rounds_done;
	}
	exit(EXIT_SUCCESS);
}

/* About a quarter of them are stopped at any time. Returns how many pauses there were. */
static unsigned int disturb(const pid_t *pids, unsigned int seconds, unsigned int longest_ms,
			    uint32_t seed)
{
	uint64_t resume_at[MOST_RANKS] = { 0 };
	unsigned int pauses = 0, stopped = 0;

	for (uint64_t end = now_ms() + seconds * UINT64_C(1000); now_ms() < end || stopped > 0;) {
		unsigned int victim = next_random(&seed) % ranks;

		if (now_ms() < end && resume_at[victim] == 0 && stopped * 4 < ranks) {
			assert_ok(kill(pids[victim], SIGSTOP));
			resume_at[victim] = now_ms() + next_random(&seed) % longest_ms;
			pauses++;
			stopped++;
		}
		for (unsigned int i = 0; i < ranks; i++) {
			if (resume_at[i] == 0 || now_ms() < resume_at[i])
				continue;
			assert_ok(kill(pids[i], SIGCONT));
			resume_at[i] = 0;
			stopped--;
		}
		usleep(10000);
	}
	return pauses;
}

int main(int argc, char **argv)
{
	unsigned int numbers[4] = { 0 };
	uint64_t fewest = UINT64_MAX;
	pid_t pids[MOST_RANKS];

	for (int i = 1; argc == 5 && i < argc; i++)
		numbers[i - 1] = strtoul(argv[i], NULL, 10);
	ranks = numbers[0];
	if (ranks < 2 || ranks > MOST_RANKS || numbers[2] == 0) {
		(void)fputs(
			"Usage: sluice-run verbs-crowd PROCESSES SECONDS LONGEST-PAUSE-MS SEED\n",
			stderr);
		return 2;
	}
	/* Outside a test, cmocka says why it fails only if it is to abort. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	assert_ptr_not_equal(board, MAP_FAILED);
	for (rank = 0; rank < ranks; rank++) {
		pids[rank] = fork();
		assert_true(pids[rank] >= 0);
		if (pids[rank] == 0)
			run_rank();
	}
	await_all(&board->connected);
	unsigned int pauses = disturb(pids, numbers[1], numbers[2], numbers[3]);

	__atomic_store_n(&board->ends, true, __ATOMIC_RELAXED);
	alarm(DEADLINE_MS / 1000);
	for (unsigned int left = ranks; left > 0; left--) {
		int status = -1;

		assert_true(wait(&status) > 0);
		assert_int_equal(status, 0);
	}
	for (unsigned int i = 0; i < ranks; i++)
		fewest = board->fewest_rounds[i] < fewest ? board->fewest_rounds[i] : fewest;
	printf("%u QPs kept through %u pauses: %lu rounds, at least %lu on each, and %lu bytes "
	       "checked\n",
	       ranks * (ranks - 1), pauses, board->rounds, fewest, board->bytes);
	return 0;
}
