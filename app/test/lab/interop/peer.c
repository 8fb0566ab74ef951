/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of a test between two RDMA stacks. Each side in turn requests every operation of the
 * table, and both check their memory. The two meet through files in a folder that they share.
 */
#include <arpa/inet.h>
#include <err.h>
#include <limits.h>
#include <netinet/ether.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "backend.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PATIENCE_S 120
#define NAP_US 200
/* Of naps, before late receives are posted. */
#define LATENESS 500

#define SLOT_BYTES (68 << 10)
#define SIGNAL_ID SLOTS
#define PROBED_SLOT 8
/* So that they wrap within the first operation. */
#define FIRST_PSN 0xfffff0

enum trait {
	STORES = 1 << 0,  /* the requester's bytes reach the responder */
	FETCHES = 1 << 1, /* the responder's bytes reach the requester */
	NEEDS_RECEIVE = 1 << 2,
	HAS_IMM = 1 << 3,
	IS_ATOMIC = 1 << 4,
	RECEIVES_COME_LATE = 1 << 5,
	THEN_FLUSHES = 1 << 6,
	WHOLE_REGION = 1 << 7,
	PERSISTS = 1 << 8, /* if the responder's memory can */
	/* Linux 6.12 sends these again with an address of 0, and ignores a repeated FLUSH. */
	NEEDS_NO_LOSS = 1 << 9,
	/* The responder binds a window to each slot's bytes. */
	WINDOW_1 = 1 << 10,
	WINDOW_2 = 1 << 11,
	HAS_WINDOWS = WINDOW_1 | WINDOW_2,
};

enum transports {
	ON_RC = 1 << RC,
	ON_RELIABLE = ON_RC | 1 << XRC | 1 << DC,
	ON_WRITERS = ON_RELIABLE | 1 << UC,
	ON_ALL = ON_WRITERS | 1 << UD,
};

static const char *const transport_names[] = { "rc", "uc", "ud", "xrc", "dc" };

static const struct operation {
	const char *name;
	enum opcode opcode;
	unsigned int transports;
	unsigned int traits;
} operations[] = {
	{ "send", SEND, ON_ALL, STORES | NEEDS_RECEIVE },
	{ "send_imm", SEND_IMM, ON_ALL, STORES | NEEDS_RECEIVE | HAS_IMM },
	{ "send_rnr", SEND, ON_RELIABLE, STORES | NEEDS_RECEIVE | RECEIVES_COME_LATE },
	{ "write", WRITE, ON_WRITERS, STORES },
	{ "write_imm", WRITE_IMM, ON_WRITERS, STORES | NEEDS_RECEIVE | HAS_IMM },
	{ "read", READ, ON_RELIABLE, FETCHES },
	{ "compare_swap", COMPARE_SWAP, ON_RELIABLE, FETCHES | IS_ATOMIC },
	{ "fetch_add", FETCH_ADD, ON_RELIABLE, FETCHES | IS_ATOMIC },
	{ "write_window_1", WRITE, ON_RC, STORES | WINDOW_1 },
	{ "read_window_1", READ, ON_RC, FETCHES | WINDOW_1 },
	{ "write_window_2", WRITE, ON_RC, STORES | WINDOW_2 },
	{ "read_window_2", READ, ON_RC, FETCHES | WINDOW_2 },
	{ "send_invalidate", SEND_INVALIDATE, ON_RC, STORES | NEEDS_RECEIVE | WINDOW_2 },
	{ "atomic_write", ATOMIC_WRITE, ON_RC, STORES | IS_ATOMIC | NEEDS_NO_LOSS },
	{ "flush_range", WRITE, ON_RC, STORES | THEN_FLUSHES | NEEDS_NO_LOSS },
	{ "flush_region", WRITE, ON_RC, STORES | THEN_FLUSHES | WHOLE_REGION | NEEDS_NO_LOSS },
	{ "flush_between_atomic_writes", ATOMIC_WRITE, ON_RC,
	  STORES | IS_ATOMIC | THEN_FLUSHES | PERSISTS | NEEDS_NO_LOSS },
};

enum role { REQUESTER, RESPONDER };

static struct settings settings;
static struct endpoint own, peer;
static int side;
static bool is_lossy;
static unsigned int round_number;
/* A round has one request for each slot, from the requester's to the responder's. Then the GRHs. */
static _Alignas(4096) uint8_t slots[SLOTS + 1][SLOT_BYTES];

static void nap(time_t started, const char *awaited)
{
	if (time(NULL) - started > PATIENCE_S)
		errx(1, "gave up waiting for %s", awaited);
	backend_progress();
	usleep(NAP_US);
}

/* Leaves this end's description for the other side, and waits for what that leaves. */
static void meet(void)
{
	static unsigned int meetings;
	time_t started = time(NULL);
	char path[PATH_MAX];
	size_t found = 0;

	(void)snprintf(path, sizeof(path), "%s/%u.%d", settings.folder, ++meetings, side);
	FILE *file = fopen(path, "w");

	if (file == NULL || fwrite(&own, sizeof(own), 1, file) != 1 || fclose(file) != 0)
		err(1, "%s", path);
	(void)snprintf(path, sizeof(path), "%s/%u.%d", settings.folder, meetings, !side);
	for (; found == 0; nap(started, path)) {
		file = fopen(path, "r");
		if (file != NULL) {
			found = fread(&peer, sizeof(peer), 1, file);
			(void)fclose(file);
		}
	}
}

static struct completion await_any(enum queue queue)
{
	struct completion completion;

	for (time_t started = time(NULL); !backend_poll(queue, &completion);)
		nap(started, queue == SEND_QUEUE ? "a request" : "a receive");
	return completion;
}

static struct completion await(enum queue queue, uint32_t id)
{
	struct completion completion = await_any(queue);

	if (completion.id != id)
		errx(1, "%u completed in place of %u", completion.id, id);
	if (completion.was_refused)
		errx(1, "request %u was refused", id);
	return completion;
}

static uint32_t length_of(const struct operation *operation, unsigned int slot)
{
	const uint32_t mtu = settings.mtu;
	const uint32_t lengths[SLOTS] = { 65539,   1,           0,     mtu - 1, mtu,
					  mtu + 1, 3 * mtu + 2, 32768, 62,      50001 };

	/*
	 * Linux 6.12 answers a repeated empty READ with an access error, if a longer one followed.
	 */
	if (is_lossy && operation->opcode == READ && lengths[slot] == 0)
		return 2;
	if (settings.transport == UD)
		return lengths[slot] % (mtu + 1);
	return operation->traits & IS_ATOMIC ? sizeof(uint64_t) : lengths[slot];
}

static uint32_t imm_of(unsigned int slot)
{
	return 0xa1b20000 | round_number << 8 | slot;
}

static uint64_t operand_of(unsigned int slot)
{
	return UINT64_C(0x0123456789abcdef) * (slot + 1);
}

/* What a slot holds at the start of this round. */
static void fill(uint8_t *bytes, size_t length, enum role role, unsigned int slot)
{
	uint64_t word = (round_number * SLOTS + slot) * 2 + role;

	for (size_t at = 0; at < length; at += sizeof(word)) {
		word = word * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
		memcpy(bytes + at, &word, length - at < sizeof(word) ? length - at : sizeof(word));
	}
}

static uint64_t first_word(unsigned int slot)
{
	uint64_t word;

	fill((uint8_t *)&word, sizeof(word), RESPONDER, slot);
	return word;
}

/* Every other compare-and-swap is meant to miss. */
static uint64_t compare_of(unsigned int slot)
{
	return first_word(slot) + slot % 2;
}

static uint64_t word_after(enum opcode opcode, unsigned int slot)
{
	if (opcode == FETCH_ADD)
		return first_word(slot) + operand_of(slot);
	return first_word(slot) == compare_of(slot) ? operand_of(slot) : first_word(slot);
}

static void check_slots(const struct operation *operation, enum role role)
{
	static uint8_t expected[SLOT_BYTES];

	for (unsigned int slot = 0; slot < SLOTS; slot++) {
		uint64_t word = word_after(operation->opcode, slot);

		fill(expected, SLOT_BYTES, role, slot);
		if (operation->traits & (role == REQUESTER ? FETCHES : STORES))
			fill(expected, length_of(operation, slot), !role, slot);
		else if (role == RESPONDER && (operation->traits & IS_ATOMIC))
			memcpy(expected, &word, sizeof(word));
		if (memcmp(slots[slot], expected, SLOT_BYTES) != 0)
			errx(1, "%s: slot %u holds the wrong bytes", operation->name, slot);
	}
}

static void post_slot(const struct operation *operation, unsigned int slot)
{
	struct request next = {
		.opcode = operation->opcode,
		.id = slot,
		.buffer = slots[slot],
		.length = length_of(operation, slot),
		.imm = operation->opcode == SEND_INVALIDATE ? peer.window_keys[slot] : imm_of(slot),
		.remote_address = peer.address + (size_t)slot * SLOT_BYTES,
		.rkey = operation->traits & HAS_WINDOWS ? peer.window_keys[slot] : peer.rkey,
		.compare = compare_of(slot),
		.swap_or_add = operand_of(slot),
		.whole_region = operation->traits & WHOLE_REGION,
		.persistent = (operation->traits & PERSISTS) && peer.persists,
	};

	backend_post(&next);
	next.opcode = FLUSH;
	if (operation->traits & THEN_FLUSHES)
		backend_post(&next);
}

static void request(const struct operation *operation)
{
	/*
	 * Linux does not hold its flushes to the responder's depth, and could not send them again.
	 */
	unsigned int at_once = operation->traits & THEN_FLUSHES ? READ_DEPTH / 2 : SLOTS;

	meet();
	for (unsigned int first = 0; first < SLOTS; first += at_once) {
		for (unsigned int slot = first; slot < first + at_once; slot++)
			post_slot(operation, slot);
		for (unsigned int slot = first; slot < first + at_once; slot++) {
			await(SEND_QUEUE, slot);
			if (operation->traits & THEN_FLUSHES)
				await(SEND_QUEUE, slot);
		}
	}
	/* An empty SEND says that the responder may look at its memory. */
	backend_post(&(struct request){ .opcode = SEND, .id = SIGNAL_ID, .buffer = slots });
	await(SEND_QUEUE, SIGNAL_ID);
}

static uint8_t *grh_of(unsigned int id)
{
	return slots[SLOTS] + (size_t)id * GRH_BYTES;
}

/* A header of either version ends with its two addresses, and ends where the GRH does. */
static void check_datagram(const struct completion *got)
{
	size_t bytes = IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)own.gid) ? 4 : 16;
	const uint8_t *destination = grh_of(got->id) + GRH_BYTES - bytes;

	if (!got->has_grh || got->source_qpn != peer.qpn ||
	    memcmp(destination - bytes, peer.gid + sizeof(peer.gid) - bytes, bytes) != 0 ||
	    memcmp(destination, own.gid + sizeof(own.gid) - bytes, bytes) != 0)
		errx(1, "datagram %u has the wrong GRH, or is from QP %#x", got->id,
		     got->source_qpn);
}

static void check_receive(const struct operation *operation, unsigned int slot)
{
	struct completion got = await(RECEIVE_QUEUE, slot);
	bool has_imm = operation->traits & HAS_IMM;
	bool invalidates = operation->opcode == SEND_INVALIDATE;

	if (settings.transport == UD) {
		check_datagram(&got);
		got.length -= GRH_BYTES;
	}
	if (got.length != length_of(operation, slot) || got.has_imm != has_imm ||
	    (has_imm && got.imm != imm_of(slot)) || got.has_invalidated != invalidates ||
	    (invalidates && got.imm != own.window_keys[slot]) ||
	    got.was_written != (operation->opcode == WRITE_IMM))
		errx(1, "%s: receive %u has length %u, immediate %d, key %d (%#x), written %d",
		     operation->name, slot, got.length, got.has_imm, got.has_invalidated, got.imm,
		     got.was_written);
}

static void post_receives(unsigned int count)
{
	for (unsigned int slot = 0; slot < count; slot++)
		backend_receive(slot, grh_of(slot), slots[slot], SLOT_BYTES);
	backend_receive(SIGNAL_ID, grh_of(SIGNAL_ID), slots, 0);
}

static void bind_windows(const struct operation *operation)
{
	for (unsigned int slot = 0; slot < SLOTS; slot++) {
		uint32_t length = length_of(operation, slot);

		own.window_keys[slot] = backend_bind(slot, operation->traits & WINDOW_1 ? 1 : 2,
						     slots[slot], length > 0 ? length : 1);
		await(SEND_QUEUE, slot);
	}
}

static void respond(const struct operation *operation)
{
	unsigned int receives = operation->traits & NEEDS_RECEIVE ? SLOTS : 0;
	bool late = operation->traits & RECEIVES_COME_LATE;

	if (operation->traits & HAS_WINDOWS)
		bind_windows(operation);
	if (!late)
		post_receives(receives);
	meet();
	for (int i = 0; late && i < LATENESS; i++)
		nap(time(NULL), "nothing");
	if (late)
		post_receives(receives);
	for (unsigned int slot = 0; slot < receives; slot++)
		check_receive(operation, slot);
	await(RECEIVE_QUEUE, SIGNAL_ID);
}

/* A window must refuse one byte more than it has, and any once it is invalidated. */
static void overstep(const struct operation *operation)
{
	bool is_invalid = operation->opcode == SEND_INVALIDATE;

	backend_post(&(struct request){
		.opcode = is_invalid ? WRITE : operation->opcode,
		.buffer = slots[0],
		.length = length_of(operation, PROBED_SLOT) + !is_invalid,
		.remote_address = peer.address + (size_t)PROBED_SLOT * SLOT_BYTES,
		.rkey = peer.window_keys[PROBED_SLOT],
	});
	if (!await_any(SEND_QUEUE).was_refused)
		errx(1, "%s: the window granted too much", operation->name);
}

static void connect_ends(void)
{
	meet();
	backend_connect(&settings, &own, &peer);
	meet();
}

static void run_round(const struct operation *operation, enum role role)
{
	bool has_windows = operation->traits & HAS_WINDOWS;
	bool is_bounded = (role == RESPONDER ? own : peer).bounds_windows;
	/* Not under loss, since a QP sends its last NAK only once. */
	bool ends_refused =
		has_windows && !is_lossy && (is_bounded || operation->opcode == SEND_INVALIDATE);

	memset(slots[SLOTS], 0, SLOT_BYTES);
	for (unsigned int slot = 0; slot < SLOTS; slot++)
		fill(slots[slot], SLOT_BYTES, role, slot);
	if (role == REQUESTER)
		request(operation);
	else
		respond(operation);
	if (ends_refused) {
		meet();
		if (role == REQUESTER)
			overstep(operation);
		meet();
	}
	check_slots(operation, role);
	for (unsigned int slot = 0; has_windows && role == RESPONDER && slot < SLOTS; slot++)
		backend_destroy_window(slot);
	if (ends_refused) {
		backend_reset();
		connect_ends();
	}
	printf("passed %s as %s\n", operation->name, role == REQUESTER ? "requester" : "responder");
	round_number++;
}

static bool read_transport(const char *name)
{
	for (settings.transport = RC; settings.transport <= DC; settings.transport++) {
		if (strcmp(name, transport_names[settings.transport]) == 0)
			return true;
	}
	return false;
}

static void read_arguments(int argc, char **argv)
{
	if (argc != 10 || !read_transport(argv[9]) ||
	    inet_pton(AF_INET6, argv[4], settings.gid) != 1 ||
	    ether_aton_r(argv[5], (struct ether_addr *)settings.peer_mac) == NULL)
		errx(2,
		     "usage: FOLDER SIDE(0|1) DEVICE GID PEER-MAC MTU ACK-TIMEOUT LOSS TRANSPORT");
	settings.folder = argv[1];
	side = strcmp(argv[2], "0") != 0;
	settings.device = argv[3];
	settings.mtu = strtoul(argv[6], NULL, 10);
	settings.ack_timeout = strtoul(argv[7], NULL, 10);
	is_lossy = strtod(argv[8], NULL) > 0;
}

int main(int argc, char **argv)
{
	own = (struct endpoint){ .address = (uintptr_t)slots, .psn = FIRST_PSN };

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	read_arguments(argc, argv);
	memcpy(own.gid, settings.gid, sizeof(own.gid));
	backend_open(&settings, slots, sizeof(slots), &own);
	connect_ends();
	for (int requesting = 0; requesting < 2; requesting++) {
		for (size_t i = 0; i < COUNT_OF(operations); i++) {
			if ((operations[i].transports & 1 << settings.transport) &&
			    (!is_lossy || !(operations[i].traits & NEEDS_NO_LOSS)))
				run_round(&operations[i],
					  side == requesting ? REQUESTER : RESPONDER);
		}
	}
	/* The last ACK may have to be sent again. */
	meet();
	backend_close();
	return 0;
}
