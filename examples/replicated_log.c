/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An append-only log on another machine's disk, whose program takes no part in an append.
 *
 *     replicated_log serve DEVICE FILE        keeps the log, which it makes if there is none
 *     replicated_log append DEVICE ADDRESS    appends each line of its input as a record
 *     replicated_log read FILE                checks every record, and prints it
 *
 * An append is a WRITE of the record, a FLUSH, an ATOMIC WRITE of the tail, and a FLUSH. So the
 * tail on the disk never covers a record that is not there, whenever the power fails. With
 * --no-flush after the address, both FLUSHes are left out, to show what is lost then.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sluice.h>

#define PORT 7471
#define NEW_LOG_BYTES (16 << 20)
#define MOST_RECORD_BYTES (64 << 10)
#define MAGIC "Sluice1"
#define TIMEOUT_MS 60000
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

/* The file. It has the byte order of its writers. */
struct log {
	char magic[8];
	uint64_t tail; /* how much of `records` is in use */
	char unused[4080];
	char records[]; /* each is a record_head and then its text */
};

struct record_head {
	uint32_t length;
	uint32_t checksum;
};

/* The private data with which the replica accepts a writer. */
struct greeting {
	struct sluice_flush_region region;
	uint64_t tail;
	uint64_t records;
};

struct end {
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	struct sluice_cm *cm;
	struct sluice_mr *mr;
	struct sluice_qp *qp;
	struct sluice_connection *connection;
};

static volatile sig_atomic_t stopping;

/* FNV-1a. It covers the position too, so that a record in the wrong place is noticed. */
static uint32_t checksum(const char *text, uint32_t length, uint64_t position)
{
	uint32_t hash = UINT32_C(2166136261) ^ (uint32_t)position;

	for (uint32_t i = 0; i < length; i++)
		hash = (hash ^ (uint8_t)text[i]) * UINT32_C(16777619);
	return hash;
}

/* Checks the records, prints them if there is an output, and returns how many there are. */
static uint64_t walk(const struct log *log, size_t size, FILE *output)
{
	uint64_t tail = log->tail, count = 0;
	struct record_head head;

	if (tail > size - sizeof(*log))
		errx(1, "the log is damaged: its tail is beyond its end");
	for (uint64_t at = 0; at < tail; at += sizeof(head) + head.length, count++) {
		const char *text = log->records + at + sizeof(head);
		bool has_head = tail - at >= sizeof(head);

		if (has_head)
			memcpy(&head, log->records + at, sizeof(head));
		if (!has_head || head.length > tail - at - sizeof(head) ||
		    head.checksum != checksum(text, head.length, at))
			errx(1, "the log is damaged after %" PRIu64 " good records", count);
		if (output != NULL && fwrite(text, 1, head.length, output) != head.length)
			err(1, "cannot print the log");
	}
	return count;
}

static struct log *map_log(const char *path, int file, int protection, size_t *size)
{
	off_t end = file >= 0 ? lseek(file, 0, SEEK_END) : -1;

	if (end < 0)
		err(1, "cannot open %s", path);
	*size = end;
	struct log *log = mmap(NULL, *size, protection, MAP_SHARED, file, 0);

	if (*size < sizeof(*log) || log == MAP_FAILED ||
	    memcmp(log->magic, MAGIC, sizeof(MAGIC)) != 0)
		errx(1, "%s is not a log", path);
	return log;
}

/* A new log is synced here, so that a power cut before the first FLUSH leaves it readable. */
static int open_or_make(char *path)
{
	int file = open(path, O_RDWR | O_CREAT, 0666);

	if (file < 0)
		err(1, "cannot open %s", path);
	if (flock(file, LOCK_EX | LOCK_NB) != 0)
		errx(1, "%s is being served already", path);
	if (lseek(file, 0, SEEK_END) != 0)
		return file;
	char *copy = strdup(path);
	int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY);

	errno = posix_fallocate(file, 0, NEW_LOG_BYTES);
	if (errno != 0 || pwrite(file, MAGIC, sizeof(MAGIC), 0) < 0 || fsync(file) != 0 ||
	    fsync(folder) != 0) {
		warn("cannot make %s", path);
		unlink(path);
		exit(1);
	}
	close(folder);
	free(copy);
	return file;
}

static void open_end(struct end *end, char **argv, const char *device)
{
	CHECK(sluice_eal_init(1, argv, strstr(device, "progress=service") != NULL));
	CHECK(sluice_device_open(device, &end->device));
	CHECK(sluice_pd_create(end->device, &end->pd));
	CHECK(sluice_cq_create(end->device, NULL, &end->cq));
	CHECK(sluice_cm_create(end->device, NULL, &end->cm));
}

static void make_qp(struct end *end, uint32_t address_index)
{
	struct sluice_qp_attr attr = { .send_cq = end->cq, .address_index = address_index };

	CHECK(sluice_qp_create(end->pd, &attr, &end->qp));
}

static void hang_up(struct end *end)
{
	CHECK(sluice_cm_release(end->connection));
	CHECK(sluice_qp_destroy(end->qp));
	end->connection = NULL;
	end->qp = NULL;
}

static void close_end(struct end *end)
{
	hang_up(end);
	CHECK(sluice_cm_destroy(end->cm));
	CHECK(sluice_mr_deregister(end->mr));
	CHECK(sluice_cq_destroy(end->cq));
	CHECK(sluice_pd_destroy(end->pd));
	CHECK(sluice_device_close(end->device));
}

/* A new writer takes over. The old one is cut off before the tail is read. */
static void accept_writer(struct end *end, const struct sluice_cm_event *request,
			  const struct log *log, const struct sluice_flush_region *region)
{
	hang_up(end);
	struct greeting greeting = { *region, log->tail, walk(log, region->length, NULL) };
	struct sluice_cm_params params = { .private_data = &greeting,
					   .private_bytes = sizeof(greeting) };

	end->connection = request->connection;
	make_qp(end, request->address_index);
	if (sluice_cm_accept(end->connection, end->qp, &params) != 0)
		hang_up(end);
}

static void on_signal(int number)
{
	stopping = number;
}

static void serve(char **argv, const char *device, char *path)
{
	struct sluice_flush_region region;
	struct sluice_listener *listener;
	struct sluice_cm_event event;
	struct end end = { 0 };
	size_t size;
	struct log *log = map_log(path, open_or_make(path), PROT_READ | PROT_WRITE, &size);
	uint64_t records = walk(log, size, NULL);

	open_end(&end, argv, device);
	CHECK(sluice_flush_register(end.pd, log, size, SLUICE_PLACEMENT_PERSISTENCE, &end.mr,
				    &region));
	CHECK(sluice_cm_listen(end.cm, NULL, PORT, NULL, &listener));
	(void)signal(SIGINT, on_signal);
	(void)signal(SIGTERM, on_signal);
	printf("serving %" PRIu64 " records\n", records);
	/* Appends need nothing from this loop, but a software HCA needs its CPU. */
	while (!stopping) {
		int polled = sluice_cm_poll(end.cm, &event, 1);

		CHECK(polled);
		if (polled > 0 && event.type == SLUICE_CM_REQUEST)
			accept_writer(&end, &event, log, &region);
		else if (polled > 0 && event.type != SLUICE_CM_ESTABLISHED)
			hang_up(&end);
		sluice_device_progress(end.device, 0);
		if (end.qp != NULL)
			sched_yield();
		else
			usleep(1000);
	}
	CHECK(sluice_cm_unlisten(listener));
	close_end(&end);
}

/* A replica that stops answering ends it with an error. One that is only slow is waited for. */
static void await_completion(const struct end *end)
{
	struct sluice_completion done;
	struct sluice_cm_event ignored;
	int polled;

	while ((polled = sluice_cq_poll(end->cq, &done, 1)) == 0) {
		CHECK(sluice_cm_poll(end->cm, &ignored, 1));
		sched_yield();
	}
	CHECK(polled);
	if (done.status != SLUICE_SUCCESS)
		errx(1, "the append failed, and may be in the log or not: %s",
		     sluice_status_text(done.status));
}

static void commit(const struct end *end, struct sluice_flusher *flusher, struct greeting *replica,
		   const struct sluice_sge *record, bool flushes)
{
	const uint64_t offset = offsetof(struct log, records) + replica->tail;
	const uint64_t tail_offset = offsetof(struct log, tail);
	struct sluice_send write = { .opcode = SLUICE_OP_WRITE,
				     .sges = record,
				     .sge_count = 1,
				     .remote_address = replica->region.address + offset,
				     .rkey = replica->region.rkey };

	if (offset + record->length > replica->region.length)
		errx(1, "the log is full: enlarge its file with fallocate, and serve it again");
	replica->tail += record->length;
	CHECK(sluice_post_send(end->qp, &write, 1));
	if (flushes) {
		CHECK(sluice_flush(flusher, offset, record->length, 0, 0));
		CHECK(sluice_atomic_write(flusher, tail_offset, replica->tail, 0, 0));
		CHECK(sluice_flush(flusher, tail_offset, sizeof(uint64_t), 0,
				   SLUICE_SEND_SIGNALED));
	} else {
		CHECK(sluice_atomic_write(flusher, tail_offset, replica->tail, 0,
					  SLUICE_SEND_SIGNALED));
	}
	await_completion(end);
	printf("%s %" PRIu64 "\n", flushes ? "committed" : "written", ++replica->records);
}

static struct greeting connect_to_replica(struct end *end, const char *address)
{
	struct sluice_cm_event accepted;
	struct greeting greeting;

	CHECK(sluice_device_await_link(end->device, TIMEOUT_MS));
	int address_index = sluice_cm_route(end->cm, address);

	CHECK(address_index);
	make_qp(end, address_index);
	CHECK(sluice_cm_connect(end->cm, end->qp, address, PORT, NULL, &end->connection));
	CHECK(sluice_cm_await(end->connection, &accepted, TIMEOUT_MS));
	memcpy(&greeting, accepted.private_data, sizeof(greeting));
	return greeting;
}

static void append(char **argv, const char *device, const char *address, bool flushes)
{
	static struct {
		struct record_head head;
		char text[MOST_RECORD_BYTES];
	} record;
	struct sluice_flusher *flusher;
	struct end end = { 0 };
	char *line = NULL;
	size_t capacity = 0;

	open_end(&end, argv, device);
	struct greeting replica = connect_to_replica(&end, address);

	CHECK(sluice_flusher_create(end.qp, &replica.region, SLUICE_PLACEMENT_PERSISTENCE,
				    &flusher));
	CHECK(sluice_mr_register(end.pd, &record, sizeof(record), 0, &end.mr));
	for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
		struct sluice_sge buffer = { &record, sizeof(record.head) + length,
					     sluice_mr_lkey(end.mr) };

		if (length > MOST_RECORD_BYTES)
			errx(1, "a line is longer than %d bytes", MOST_RECORD_BYTES);
		memcpy(record.text, line, length);
		record.head = (struct record_head){ length, checksum(line, length, replica.tail) };
		commit(&end, flusher, &replica, &buffer, flushes);
	}
	if (ferror(stdin))
		err(1, "cannot read the records");
	free(line);
	CHECK(sluice_flusher_destroy(flusher));
	close_end(&end);
}

static void print_log(const char *path)
{
	size_t size;
	const struct log *log = map_log(path, open(path, O_RDONLY), PROT_READ, &size);

	walk(log, size, stdout);
	if (fflush(stdout) != 0)
		err(1, "cannot print the log");
}

int main(int argc, char **argv)
{
	bool no_flush = argc == 5 && strcmp(argv[4], "--no-flush") == 0;

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 4 && strcmp(argv[1], "serve") == 0)
		serve(argv, argv[2], argv[3]);
	else if (argc == 4 + no_flush && strcmp(argv[1], "append") == 0)
		append(argv, argv[2], argv[3], !no_flush);
	else if (argc == 3 && strcmp(argv[1], "read") == 0)
		print_log(argv[2]);
	else
		errx(2, "usage: replicated_log serve DEVICE FILE | append DEVICE ADDRESS "
			"[--no-flush] | read FILE");
	return 0;
}
