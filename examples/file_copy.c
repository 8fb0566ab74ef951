/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies a file from one process to another by RDMA WRITE.  Usage: file_copy SOURCE DESTINATION
 *
 * Each process has a software HCA, and a memif link joins the two. Both map their file and register
 * the mapping, so the data goes from page cache to page cache as RoCEv2 packets. The receiver fills
 * DESTINATION.partial-XXXXXX, which takes its name only when it is whole and on disk.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <sluice.h>

#define CHUNK_BYTES ((size_t)1 << 20)
#define CHUNKS_IN_FLIGHT 8
#define TIMEOUT_SECONDS 120
#define POLLS_BETWEEN_YIELDS 512
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

struct end {
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_mr *mr; /* NULL for an empty file */
	char *data;
	size_t size;
	int socket; /* to the other process, for set-up only */
};

struct card {
	struct sluice_endpoint endpoint;
	uint64_t address;
	uint64_t rkey;
};

static char folder[] = "/tmp/sluice-copy-XXXXXX";
static char partial_path[PATH_MAX];

/* Whichever process ends first, and however, takes the unfinished copy with it. */
static void clean_up(void)
{
	struct dirent64 entries[4], *entry;
	int sockets = open(folder, O_RDONLY | O_DIRECTORY);
	/* NOLINTNEXTLINE(bugprone-signal-handler): unlike readdir(), it is a bare system call */
	ssize_t bytes = getdents64(sockets, entries, sizeof(entries));

	unlink(partial_path);
	for (ssize_t offset = 0; offset < bytes; offset += entry->d_reclen) {
		entry = (struct dirent64 *)((char *)entries + offset);
		unlinkat(sockets, entry->d_name, 0);
	}
	rmdir(folder);
}

static void on_signal(int number)
{
	clean_up();
	_exit(128 + number);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Sends ours and waits for theirs, so it is a meeting point too. */
static void swap(const struct end *end, const void *ours, void *theirs, ssize_t bytes)
{
	struct pollfd wait = { .fd = end->socket, .events = POLLIN };

	if (send(end->socket, ours, bytes, MSG_NOSIGNAL) != bytes ||
	    poll(&wait, 1, TIMEOUT_SECONDS * 1000) != 1 ||
	    recv(end->socket, theirs, bytes, 0) != bytes)
		errx(1, "the other process has stopped");
}

static void meet(const struct end *end)
{
	char token = 0;

	swap(end, &token, &token, 1);
}

static void map_file(struct end *end, int file, int protection)
{
	if (end->size == 0)
		return;
	end->data = mmap(NULL, end->size, protection, MAP_SHARED | MAP_POPULATE, file, 0);
	if (end->data == MAP_FAILED)
		err(1, "cannot map the file");
	/* Take the page faults in one go, where the kernel can. */
	if (protection & PROT_WRITE)
		(void)madvise(end->data, end->size, MADV_POPULATE_WRITE);
}

/* Returns what the other end says of itself. */
static struct card connect_end(struct end *end, bool receiver, char **argv)
{
	uint32_t access = receiver ? SLUICE_ACCESS_REMOTE_WRITE : 0;
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL,
				       .access = access };
	struct card ours = { .address = (uintptr_t)end->data }, theirs;
	char spec[128];

	(void)snprintf(spec, sizeof(spec), "soft,memif=%s/link,role=%s,ip=192.0.2.%d/24", folder,
		       receiver ? "server" : "client", 1 + receiver);
	CHECK(sluice_eal_init(1, argv, 0));
	meet(end);
	CHECK(sluice_device_open(spec, &end->device));
	CHECK(sluice_device_await_link(end->device, TIMEOUT_SECONDS * 1000));
	CHECK(sluice_pd_create(end->device, &end->pd));
	CHECK(sluice_cq_create(end->device, NULL, &end->cq));
	attr.send_cq = end->cq;
	CHECK(sluice_qp_create(end->pd, &attr, &end->qp));
	if (end->size > 0) {
		CHECK(sluice_mr_register(end->pd, end->data, end->size, access, &end->mr));
		ours.rkey = sluice_mr_rkey(end->mr);
	}
	CHECK(sluice_qp_endpoint(end->qp, &ours.endpoint));
	swap(end, &ours, &theirs, sizeof(ours));
	CHECK(sluice_qp_connect(end->qp, &theirs.endpoint, NULL));
	meet(end);
	return theirs;
}

static void close_end(struct end *end)
{
	meet(end); /* neither polls the link any more */
	CHECK(sluice_qp_destroy(end->qp));
	CHECK(sluice_cq_destroy(end->cq));
	if (end->mr != NULL)
		CHECK(sluice_mr_deregister(end->mr));
	CHECK(sluice_pd_destroy(end->pd));
	CHECK(sluice_device_close(end->device));
}

/* It has a deadline all the same: a WRITE that nobody answers completes with an error. */
static void await_completion(const struct end *end)
{
	struct sluice_completion done;
	int polled;

	for (unsigned int polls = 1; (polled = sluice_cq_poll(end->cq, &done, 1)) == 0; polls++) {
		if (polls % POLLS_BETWEEN_YIELDS == 0)
			sched_yield();
	}
	CHECK(polled);
	if (done.status != SLUICE_SUCCESS)
		errx(1, "a WRITE failed: %s", sluice_status_text(done.status));
}

static void write_all(const struct end *end, const struct card *receiver)
{
	unsigned int in_flight = 0;

	for (size_t offset = 0; offset < end->size; offset += CHUNK_BYTES) {
		size_t left = end->size - offset;
		struct sluice_sge chunk = { end->data + offset,
					    left < CHUNK_BYTES ? left : CHUNK_BYTES,
					    sluice_mr_lkey(end->mr) };
		struct sluice_send request = {
			.opcode = SLUICE_OP_WRITE,
			.sges = &chunk,
			.sge_count = 1,
			.remote_address = receiver->address + offset,
			.rkey = receiver->rkey,
		};

		CHECK(sluice_post_send(end->qp, &request, 1));
		if (++in_flight == CHUNKS_IN_FLIGHT) {
			await_completion(end);
			in_flight--;
		}
	}
	for (; in_flight > 0; in_flight--)
		await_completion(end);
}

/* Returns how many seconds the transfer took. */
static double run_sender(struct end *end, int source, const struct stat *before, char **argv)
{
	struct card receiver;
	struct stat after;
	double seconds;
	char extra;

	map_file(end, source, PROT_READ);
	receiver = connect_end(end, false, argv);
	seconds = now();
	write_all(end, &receiver);
	seconds = now() - seconds;
	if (pread(source, &extra, 1, before->st_size) != 0 || fstat(source, &after) != 0 ||
	    after.st_mtim.tv_sec != before->st_mtim.tv_sec ||
	    after.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
		errx(1, "%s changed during the copy, or is longer than its size says", argv[1]);
	close_end(end);
	return seconds;
}

/* The EAL takes the first CPU that it may use, and the sender has that one. */
static void leave_first_cpu(void)
{
	cpu_set_t cpus;
	int first = 0;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) != 0 || CPU_COUNT(&cpus) < 2)
		return;
	while (!CPU_ISSET(first, &cpus))
		first++;
	CPU_CLR(first, &cpus);
	(void)sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void run_receiver(struct end *end, int partial, char **argv)
{
	struct pollfd sender = { .fd = end->socket, .events = POLLIN };

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	leave_first_cpu();
	map_file(end, partial, PROT_READ | PROT_WRITE);
	connect_end(end, true, argv);
	/* WRITEs need nothing from this program, but a software HCA needs its CPU. */
	while (poll(&sender, 1, 0) == 0) {
		for (int i = 0; i < POLLS_BETWEEN_YIELDS; i++)
			sluice_device_progress(end->device, 0);
		sched_yield();
	}
	close_end(end);
	if (fsync(partial) != 0 || rename(partial_path, argv[2]) != 0)
		err(1, "cannot finish %s", argv[2]);
}

static int create_partial(const char *destination, const struct stat *source)
{
	struct stat existing;
	int file;

	if (stat(destination, &existing) == 0 && !S_ISREG(existing.st_mode))
		errx(1, "%s is not a regular file: name the file to write", destination);
	(void)snprintf(partial_path, sizeof(partial_path), "%s.partial-XXXXXX", destination);
	file = mkstemp(partial_path);
	if (file < 0) {
		partial_path[0] = '\0';
		err(1, "cannot create %s", destination);
	}
	/* A full disk is an error here, and not a SIGBUS later. */
	errno = source->st_size > 0 ? posix_fallocate(file, 0, source->st_size) : 0;
	if (errno != 0 || fchmod(file, source->st_mode & ACCESSPERMS) != 0)
		err(1, "cannot make room for %s", destination);
	return file;
}

static void make_link_folder(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGBUS };

	if (mkdtemp(folder) == NULL || atexit(clean_up) != 0)
		err(1, "cannot make %s", folder);
	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		(void)signal(signals[i], on_signal);
	(void)signal(SIGXFSZ, SIG_IGN); /* an error says more */
}

int main(int argc, char **argv)
{
	int source, partial, sockets[2], status;
	struct end end = { 0 };
	struct stat about;
	pid_t receiver;
	double seconds;

	if (argc != 3)
		errx(2, "usage: file_copy SOURCE DESTINATION");
	source = open(argv[1], O_RDONLY | O_NONBLOCK);
	if (source < 0 || fstat(source, &about) != 0)
		err(1, "cannot read %s", argv[1]);
	if (!S_ISREG(about.st_mode))
		errx(1, "%s is not a regular file", argv[1]);
	make_link_folder();
	partial = create_partial(argv[2], &about);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) != 0)
		err(1, "cannot make a socket pair");
	receiver = fork();
	if (receiver < 0)
		err(1, "cannot start the receiver");
	end.size = about.st_size;
	end.socket = sockets[receiver == 0];
	close(sockets[receiver != 0]);
	if (receiver == 0) {
		run_receiver(&end, partial, argv);
		return 0;
	}
	seconds = run_sender(&end, source, &about, argv);
	if (waitpid(receiver, &status, 0) != receiver || status != 0)
		errx(1, "the receiver failed");
	printf("%zu bytes by RDMA WRITE in %.3f s: %.0f MB/s, %.2f Gb/s\n", end.size, seconds,
	       end.size > 0 ? (double)end.size / seconds / 1e6 : 0,
	       end.size > 0 ? (double)end.size * 8 / seconds / 1e9 : 0);
	CHECK(fflush(stdout));
	return 0;
}
