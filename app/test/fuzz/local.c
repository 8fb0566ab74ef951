/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Three members of a local link, in a folder of their own. The rogue writes anything into its rings
 * and sockets, and calls with any greeting and descriptors. The other two must not be harmed: each
 * frame between them arrives whole and in order.
 */
#include "local.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "fuzz.h"
#include "stock.h"

#define MBUFS 511
#define MOST_CALLS 8
#define MOST_FDS 3

enum kind { SEND, RECEIVE, POKE, SPEAK, CALL, ACT, KINDS };
enum { VICTIM, FRIEND, ROGUE, MEMBERS };
enum act { PAUSE, SLEEP, JUDGE, REJOIN, HANG_UP, ACTS };

struct send {
	uint8_t from;
	uint8_t to; /* past the members: everyone */
	uint8_t bursts;
	uint8_t frames;
	uint16_t length;
};

/* The bytes follow. A channel is one of the rogue's, counted through its outbound ones first. */
struct poke {
	uint32_t offset;
	uint8_t channel;
	uint8_t is_from_position; /* and else from the start of the memfd */
};

/* The greeting follows. */
struct call {
	uint32_t file_bytes;
	uint8_t fds;
	uint8_t seals;
	uint8_t rings_doorbell;
};

struct choice {
	uint8_t what;
	uint8_t who;
	uint8_t amount;
};

static char folder[] = "/tmp/sluice-fuzz-XXXXXX";
static struct rte_mempool *pool;
static size_t fds_at_rest;
static struct scene {
	struct member {
		struct local_member *member;
		struct link link;
		struct link_end *end;
		struct alarm alarm;
		struct soft_counters counters;
	} members[MEMBERS];
	uint32_t sent;     /* from the friend to the victim */
	uint32_t received; /* of those */
	unsigned int call_count;
	int calls[MOST_CALLS];
} scene;

static struct rte_ether_addr mac_of(unsigned int who)
{
	return (struct rte_ether_addr){ { who < MEMBERS ? 2 : 3, 0, 0, 0, 0, 1 + who } };
}

static uint64_t destination_of(unsigned int who)
{
	const struct rte_ether_hdr header = { .dst_addr = mac_of(who) };

	return soft_destination_at(&header);
}

static void remove_folder(void)
{
	rmdir(folder);
}

static void open_folder(void)
{
	assert_non_null(mkdtemp(folder));
	assert_ok(atexit(remove_folder));
	pool = rte_pktmbuf_pool_create("local", MBUFS, 0, 0, RTE_PKTMBUF_HEADROOM + LOCAL_MAX_FRAME,
				       SOCKET_ID_ANY);
	assert_non_null(pool);
}

static void join(unsigned int who)
{
	struct member *each = &scene.members[who];
	const struct rte_ether_addr mac = mac_of(who);

	each->alarm = (struct alarm){ .fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) };
	assert_ok(local_join(folder, &mac, 1, &each->member));
	each->link = (struct link){ .ops = &local_link_ops, .state = each->member, .pool = pool };
	assert_ok(link_end_open(&each->link, 0, &each->alarm, &each->counters, &each->end));
}

static void leave(unsigned int who)
{
	link_end_close(scene.members[who].end);
	local_leave(scene.members[who].member);
	close(scene.members[who].alarm.fd);
}

static void begin(void)
{
	memset(&scene, 0, sizeof(scene));
	fds_at_rest = stock_of(STOCK_FDS);
	for (unsigned int who = 0; who < MEMBERS; who++)
		join(who);
}

/* The rogue cannot read the friend's ring, and so cannot copy these. */
static void fill_numbered(uint8_t *frame, uint32_t length, uint32_t number)
{
	fill_pattern(frame + RTE_ETHER_ADDR_LEN, length - RTE_ETHER_ADDR_LEN, number);
}

static void receive(unsigned int who)
{
	struct link_end *end = scene.members[who].end;
	struct rte_mbuf *frames[BURST_FRAMES];
	unsigned int count = local_receive(end, frames, fuzz_cycles());
	uint8_t expected[LOCAL_MAX_FRAME];

	for (unsigned int i = 0; i < count; i++) {
		uint32_t length = frames[i]->data_len;

		assert_in_range(length, RTE_ETHER_HDR_LEN, LOCAL_MAX_FRAME);
		if (who != VICTIM || scene.received == scene.sent)
			continue;
		fill_numbered(expected, length, scene.received);
		scene.received +=
			memcmp(rte_pktmbuf_mtod(frames[i], uint8_t *) + RTE_ETHER_ADDR_LEN,
			       expected + RTE_ETHER_ADDR_LEN, length - RTE_ETHER_ADDR_LEN) == 0;
	}
	rte_pktmbuf_free_bulk(frames, count);
}

static void send_bursts(struct send send)
{
	unsigned int from = send.from % MEMBERS;
	unsigned int to = send.to % (MEMBERS + 1);
	const struct rte_ether_addr mac = mac_of(to);
	bool is_numbered = from == FRIEND && to == VICTIM;
	uint32_t length = RTE_MAX(send.length % (LOCAL_MAX_FRAME + 1), 60u);
	unsigned int count = 1 + send.frames % BURST_FRAMES;
	struct link_end *end = scene.members[from].end;
	struct rte_mbuf *frames[BURST_FRAMES];

	for (unsigned int burst = 0; from != to && burst <= send.bursts % 16; burst++) {
		if (is_numbered && local_must_wait(end, destination_of(VICTIM), true))
			return;
		assert_ok(rte_pktmbuf_alloc_bulk(pool, frames, count));
		for (unsigned int i = 0; i < count; i++) {
			uint8_t *frame = (uint8_t *)rte_pktmbuf_append(frames[i], length);

			memset(frame, 0, length);
			memcpy(frame, &mac, sizeof(mac));
			if (is_numbered)
				fill_numbered(frame, length, scene.sent++);
		}
		local_send(end, frames, count, fuzz_cycles());
	}
}

static struct local_channel *rogue_channel(unsigned int index)
{
	struct local_end *end = (struct local_end *)scene.members[ROGUE].end;
	struct local_channel *channel;

	index %= 2 * (MEMBERS - 1);
	TAILQ_FOREACH (channel, &end->outbound, in_list) {
		if (index-- == 0)
			return channel;
	}
	TAILQ_FOREACH (channel, &end->inbound, in_list) {
		if (index-- == 0)
			return channel;
	}
	return NULL;
}

static void poke(struct step step)
{
	struct poke poke;

	STEP_READ(step, poke);
	const struct local_channel *channel = rogue_channel(poke.channel);

	if (channel == NULL || channel->ring == NULL)
		return;
	size_t first = offsetof(struct local_ring, records);
	size_t start = poke.offset + (poke.is_from_position % 2 != 0
					      ? first + channel->position % channel->ring_bytes
					      : 0);

	for (size_t i = 0; i < step.length; i++)
		((uint8_t *)channel->ring)[(start + i) % (first + channel->ring_bytes)] =
			step.bytes[i];
}

static void ring_doorbell(unsigned int who)
{
	*scene.members[who].member->doorbell = 1;
}

static void speak(struct step step)
{
	struct choice choice;

	STEP_READ(step, choice);
	const struct local_channel *channel = rogue_channel(choice.who);

	if (channel == NULL)
		return;
	if (choice.what % 4 == 3)
		shutdown(channel->socket, choice.amount % 3);
	else
		(void)send(channel->socket, step.bytes, step.length, MSG_NOSIGNAL);
	ring_doorbell(VICTIM);
}

static int make_file(struct call call)
{
	if (call.seals == UINT8_MAX)
		return eventfd(0, EFD_CLOEXEC);
	int fd = memfd_create("rogue", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	assert_ok(ftruncate(fd, call.file_bytes));
	/*
	 * Its first position says that it is full, which takes the reader to the end of the file.
	 */
	if (call.file_bytes >= sizeof(uint32_t))
		assert_int_equal(write(fd, &(uint32_t){ LOCAL_LEAST_RING_BYTES }, sizeof(uint32_t)),
				 sizeof(uint32_t));
	assert_ok(fcntl(fd, F_ADD_SEALS,
			call.seals & (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)));
	return fd;
}

static void call(struct step step)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	_Alignas(struct cmsghdr) uint8_t room[CMSG_SPACE(MOST_FDS * sizeof(int))];
	struct cmsghdr *control = (struct cmsghdr *)room;
	int fds[MOST_FDS];
	struct call call;

	STEP_READ(step, call);
	if (scene.call_count == MOST_CALLS)
		return;
	size_t count = call.fds % (MOST_FDS + 1);
	int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	scene.calls[scene.call_count++] = line;
	(void)snprintf(address.sun_path, sizeof(address.sun_path), "%s/02:00:00:00:00:01", folder);
	assert_ok(connect(line, &address, sizeof(address)));
	for (size_t i = 0; i < count; i++)
		fds[i] = make_file(call);
	*control = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(control), fds, count * sizeof(int));
	if (count > 0 || step.length > 0)
		(void)sendmsg(line,
			      &(struct msghdr){
				      .msg_iov = &(struct iovec){ (void *)step.bytes, step.length },
				      .msg_iovlen = 1,
				      .msg_control = room,
				      .msg_controllen = count > 0 ? control->cmsg_len : 0 },
			      MSG_NOSIGNAL);
	if (call.rings_doorbell % 2 != 0) {
		ring_doorbell(VICTIM);
		local_attend((struct local_end *)scene.members[VICTIM].end, fuzz_cycles());
	}
	/* Where the seals allow it, the file goes from under a reader that has mapped it. */
	for (size_t i = 0; i < count; i++) {
		if (ftruncate(fds[i], 0) != 0)
			assert_true(errno == EPERM || errno == EINVAL);
		close(fds[i]);
	}
}

static void act(struct choice choice)
{
	struct member *each = &scene.members[choice.who % MEMBERS];
	uint64_t now = fuzz_cycles();

	switch (choice.what % ACTS) {
	case PAUSE:
		world_wait(choice.amount);
		break;
	case SLEEP:
		alarm_set(&each->alarm, choice.amount % 2 != 0);
		(void)local_link_ops.ask_for_wake_ups(each->end, now, &(uint64_t){ 0 });
		(void)local_link_ops.has_work(each->end, now);
		break;
	case JUDGE:
		(void)local_judge_silence(each->end, destination_of(ROGUE),
					  now - choice.amount * (rte_get_tsc_hz() / MS_PER_S), now);
		break;
	case REJOIN:
		leave(ROGUE);
		join(ROGUE);
		break;
	default:
		if (scene.call_count > 0)
			close(scene.calls[--scene.call_count]);
		ring_doorbell(VICTIM);
	}
}

static void take(struct step step)
{
	struct choice choice;
	struct send send;

	if (step.kind == SEND) {
		STEP_READ(step, send);
		send_bursts(send);
	} else if (step.kind == RECEIVE) {
		STEP_READ(step, choice);
		for (unsigned int i = 0; i <= choice.amount % 16; i++)
			receive(choice.who % MEMBERS);
	} else if (step.kind == ACT) {
		STEP_READ(step, choice);
		act(choice);
	} else {
		(step.kind == POKE ? poke : step.kind == SPEAK ? speak : call)(step);
	}
}

static void end(void)
{
	send_bursts((struct send){ FRIEND, VICTIM });
	for (unsigned int round = 0; scene.received != scene.sent; round++) {
		assert_in_range(round, 0, 5000);
		receive(VICTIM);
		receive(FRIEND);
	}
	while (scene.call_count > 0)
		close(scene.calls[--scene.call_count]);
	for (unsigned int who = 0; who < MEMBERS; who++)
		leave(who);
	assert_int_equal(rte_mempool_avail_count(pool), MBUFS);
	assert_int_equal(stock_of(STOCK_FDS), fds_at_rest);
}

/* A real call, to learn the greeting and the size of a ring. */
static void seed_call(void)
{
	const struct rte_ether_addr mac = mac_of(ROGUE);
	int ring = local_ring_make();
	int line = local_dial(scene.members[FRIEND].member, 0, &mac, ring);
	int accepted = local_accept(scene.members[ROGUE].member, 0);
	char greeting[64];
	ssize_t length = recv(accepted, greeting, sizeof(greeting), 0);
	struct stat file;

	assert_true(length > 0);
	assert_ok(fstat(ring, &file) | close(ring) | close(line) | close(accepted));
	for (int seals = 0; seals <= F_SEAL_SHRINK; seals += F_SEAL_SHRINK)
		seed_step(CALL, &(struct call){ file.st_size, 1, seals, 1 }, sizeof(struct call),
			  greeting, length);
	seed_step(CALL,
		  &(struct call){ file.st_size - LOCAL_RING_BYTES + LOCAL_LEAST_RING_BYTES, 2,
				  F_SEAL_SHRINK, 0 },
		  sizeof(struct call), greeting, length);
}

static void seed_receives(void)
{
	for (unsigned int who = 0; who < MEMBERS; who++)
		SEED(RECEIVE, struct choice, 0, who, 3);
}

static void make_seeds(void)
{
	static const size_t words[] = {
		offsetof(struct local_ring, written),
		offsetof(struct local_ring, read),
		offsetof(struct local_ring, answered),
		offsetof(struct local_ring, reader_sleeps),
		offsetof(struct local_ring, records) + 128,
	};

	for (size_t i = 0; i < 2 * COUNT_OF(words); i++) {
		seed_begin();
		SEED(SEND, struct send, ROGUE, VICTIM, 0, 1, 100);
		SEED(SEND, struct send, VICTIM, i < 2 ? MEMBERS : ROGUE, 0, 1, 1000);
		SEED(RECEIVE, struct choice, 0, ROGUE);
		SEED(SEND, struct send, FRIEND, VICTIM, 1, 3, 300);
		SEED(ACT, struct choice, SLEEP, VICTIM, 1);
		seed_step(POKE, &(struct poke){ words[i / 2], i % 2 }, sizeof(struct poke),
			  &(uint32_t){ 4096 }, sizeof(uint32_t));
		SEED(SEND, struct send, VICTIM, ROGUE, i % 4 == 3 ? 8 : 0, 31, 5000);
		SEED(ACT, struct choice, JUDGE, VICTIM, 5);
		SEED(ACT, struct choice, PAUSE, 0, 20);
		seed_receives();
		SEED(ACT, struct choice, JUDGE, VICTIM, 5);
		seed_step(SPEAK, &(struct choice){ i, i % 2 }, sizeof(struct choice), "x", 1);
		SEED(ACT, struct choice, REJOIN);
		seed_receives();
		seed_end();
	}
	seed_begin();
	seed_call();
	seed_receives();
	SEED(ACT, struct choice, HANG_UP);
	seed_receives();
	seed_end();
}

const struct target local_target = { "local", KINDS, open_folder, begin, end, take, make_seeds };
