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
#define SLOTS 10
#define SLOT_BYTES (68 << 10)
#define SIGNAL_ID SLOTS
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
};

static const struct operation {
	const char *name;
	enum opcode opcode;
	unsigned int traits;
} operations[] = {
	{ "send", SEND, STORES | NEEDS_RECEIVE },
	{ "send_imm", SEND_IMM, STORES | NEEDS_RECEIVE | HAS_IMM },
	{ "send_rnr", SEND, STORES | NEEDS_RECEIVE | RECEIVES_COME_LATE },
	{ "write", WRITE, STORES },
	{ "write_imm", WRITE_IMM, STORES | NEEDS_RECEIVE | HAS_IMM },
	{ "read", READ, FETCHES },
	{ "compare_swap", COMPARE_SWAP, FETCHES | IS_ATOMIC },
	{ "fetch_add", FETCH_ADD, FETCHES | IS_ATOMIC },
	{ "atomic_write", ATOMIC_WRITE, STORES | IS_ATOMIC | NEEDS_NO_LOSS },
	{ "flush_range", WRITE, STORES | THEN_FLUSHES | NEEDS_NO_LOSS },
	{ "flush_region", WRITE, STORES | THEN_FLUSHES | WHOLE_REGION | NEEDS_NO_LOSS },
	{ "flush_between_atomic_writes", ATOMIC_WRITE,
	  STORES | IS_ATOMIC | THEN_FLUSHES | PERSISTS | NEEDS_NO_LOSS },
};

enum role { REQUESTER, RESPONDER };

static struct settings settings;
static struct endpoint peer;
static int side;
static bool is_lossy;
static unsigned int round_number;
/* A round has one request for each slot, from the requester's to the responder's. */
static _Alignas(4096) uint8_t slots[SLOTS][SLOT_BYTES];

static void nap(time_t started, const char *awaited)
{
	if (time(NULL) - started > PATIENCE_S)
		errx(1, "gave up waiting for %s", awaited);
	backend_progress();
	usleep(NAP_US);
}

/* Leaves `own` for the other side, and waits for what that leaves. */
static void meet(const char *step, const struct endpoint *own, struct endpoint *theirs)
{
	time_t started = time(NULL);
	char path[PATH_MAX];
	size_t found = 0;

	(void)snprintf(path, sizeof(path), "%s/%s.%d", settings.folder, step, side);
	FILE *file = fopen(path, "w");

	if (file == NULL || fwrite(own, sizeof(*own), 1, file) != 1 || fclose(file) != 0)
		err(1, "%s", path);
	(void)snprintf(path, sizeof(path), "%s/%s.%d", settings.folder, step, !side);
	for (; found == 0; nap(started, path)) {
		file = fopen(path, "r");
		if (file != NULL) {
			found = fread(theirs, sizeof(*theirs), 1, file);
			(void)fclose(file);
		}
	}
}

static struct completion await(enum queue queue, uint32_t id)
{
	struct completion completion;

	for (time_t started = time(NULL); !backend_poll(queue, &completion);)
		nap(started, queue == SEND_QUEUE ? "a request" : "a receive");
	if (completion.id != id)
		errx(1, "%u completed in place of %u", completion.id, id);
	return completion;
}

/* An empty SEND, to say that the other side may go on. */
static void signal_peer(void)
{
	backend_post(&(struct request){ .opcode = SEND, .id = SIGNAL_ID, .buffer = slots });
}

static uint32_t length_of(const struct operation *operation, unsigned int slot)
{
	const uint32_t mtu = settings.mtu;
	const uint32_t lengths[SLOTS] = { 65539,   1,           0,     mtu - 1, mtu,
					  mtu + 1, 3 * mtu + 2, 32768, 62,      50001 };

	/* Linux 6.12 answers a repeated empty READ with an access error, if a longer one followed.
	 */
	if (is_lossy && operation->opcode == READ && lengths[slot] == 0)
		return 2;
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
		.imm = imm_of(slot),
		.remote_address = peer.address + (size_t)slot * SLOT_BYTES,
		.rkey = peer.rkey,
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
	/* Linux does not hold its flushes to the responder's depth, and could not send them again.
	 */
	unsigned int at_once = operation->traits & THEN_FLUSHES ? READ_DEPTH / 2 : SLOTS;

	backend_receive(SIGNAL_ID, slots, 0);
	await(RECEIVE_QUEUE, SIGNAL_ID);
	for (unsigned int first = 0; first < SLOTS; first += at_once) {
		for (unsigned int slot = first; slot < first + at_once; slot++)
			post_slot(operation, slot);
		for (unsigned int slot = first; slot < first + at_once; slot++) {
			await(SEND_QUEUE, slot);
			if (operation->traits & THEN_FLUSHES)
				await(SEND_QUEUE, slot);
		}
	}
	signal_peer();
	await(SEND_QUEUE, SIGNAL_ID);
}

static void check_receive(const struct operation *operation, unsigned int slot)
{
	struct completion got = await(RECEIVE_QUEUE, slot);
	bool has_imm = operation->traits & HAS_IMM;

	if (got.length != length_of(operation, slot) || got.has_imm != has_imm ||
	    (has_imm && got.imm != imm_of(slot)) ||
	    got.was_written != (operation->opcode == WRITE_IMM))
		errx(1, "%s: receive %u reports length %u, immediate %d (%#x), written %d",
		     operation->name, slot, got.length, got.has_imm, got.imm, got.was_written);
}

static void post_receives(unsigned int count)
{
	for (unsigned int slot = 0; slot < count; slot++)
		backend_receive(slot, slots[slot], SLOT_BYTES);
	backend_receive(SIGNAL_ID, slots, 0);
}

static void respond(const struct operation *operation)
{
	unsigned int receives = operation->traits & NEEDS_RECEIVE ? SLOTS : 0;
	bool late = operation->traits & RECEIVES_COME_LATE;

	if (!late)
		post_receives(receives);
	signal_peer();
	await(SEND_QUEUE, SIGNAL_ID);
	for (int i = 0; late && i < LATENESS; i++)
		nap(time(NULL), "nothing");
	if (late)
		post_receives(receives);
	for (unsigned int slot = 0; slot < receives; slot++)
		check_receive(operation, slot);
	await(RECEIVE_QUEUE, SIGNAL_ID);
}

static void run_round(const struct operation *operation, enum role role)
{
	for (unsigned int slot = 0; slot < SLOTS; slot++)
		fill(slots[slot], SLOT_BYTES, role, slot);
	if (role == REQUESTER)
		request(operation);
	else
		respond(operation);
	check_slots(operation, role);
	printf("passed %s as %s\n", operation->name, role == REQUESTER ? "requester" : "responder");
	round_number++;
}

static void read_arguments(int argc, char **argv)
{
	if (argc != 9 || inet_pton(AF_INET6, argv[4], settings.gid) != 1 ||
	    ether_aton_r(argv[5], (struct ether_addr *)settings.peer_mac) == NULL)
		errx(2, "usage: FOLDER SIDE(0|1) DEVICE GID PEER-MAC MTU ACK-TIMEOUT LOSS");
	settings.folder = argv[1];
	side = strcmp(argv[2], "0") != 0;
	settings.device = argv[3];
	settings.mtu = strtoul(argv[6], NULL, 10);
	settings.ack_timeout = strtoul(argv[7], NULL, 10);
	is_lossy = strtod(argv[8], NULL) > 0;
}

int main(int argc, char **argv)
{
	struct endpoint own = { .address = (uintptr_t)slots, .psn = FIRST_PSN };

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	read_arguments(argc, argv);
	memcpy(own.gid, settings.gid, sizeof(own.gid));
	backend_open(&settings, slots, sizeof(slots), &own);
	meet("opened", &own, &peer);
	backend_connect(&settings, &own, &peer);
	meet("connected", &own, &peer);
	for (int requesting = 0; requesting < 2; requesting++) {
		for (size_t i = 0; i < COUNT_OF(operations); i++) {
			if (!is_lossy || !(operations[i].traits & NEEDS_NO_LOSS))
				run_round(&operations[i],
					  side == requesting ? REQUESTER : RESPONDER);
		}
	}
	/* The last ACK may have to be sent again. */
	meet("finished", &own, &peer);
	backend_close();
	return 0;
}
