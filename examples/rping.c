/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Both roles of rdma-core's rping, over the connection manager. The other end may be the stock one.
 *
 *     rping DEVICE serve [CLIENTS]             against  rping -c -a ADDRESS -V
 *     rping DEVICE refuse [CLIENTS]            the same, but it rejects them
 *     rping DEVICE ADDRESS [ROUNDS [BYTES]]    against  rping -s -S BYTES
 *
 * In a round the client names a buffer with text, and the server reads it. Then the client names an
 * empty one, and the server writes the text there. The server ends each half with a message.
 */
#include <endian.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <sluice.h>

#define PORT 7174
#define MOST_BYTES 65535
#define PATIENCE_SECONDS 120
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

struct notice {
	uint64_t address; /* all big-endian */
	uint32_t rkey;
	uint32_t bytes;
};

static struct {
	struct notice in, out;
	char text[MOST_BYTES + 1], echo[MOST_BYTES + 1];
} memory;

static struct sluice_device *device;
static struct sluice_pd *pd;
static struct sluice_mr *mr;
static struct sluice_cq *cq;
static struct sluice_cm *cm;
static struct sluice_qp *qp;
static int unfinished, unread;

static void expect_notice(void)
{
	struct sluice_sge sge = { &memory.in, sizeof(memory.in), sluice_mr_lkey(mr) };

	CHECK(sluice_post_recv(qp, &(struct sluice_recv){ .sges = &sge, .sge_count = 1 }, 1));
}

static void make_qp(uint32_t address_index)
{
	struct sluice_qp_attr attr = { .send_cq = cq,
				       .flags = SLUICE_QP_SIGNAL_ALL,
				       .address_index = address_index };

	CHECK(sluice_qp_create(pd, &attr, &qp));
	unfinished = unread = 0;
	expect_notice();
}

/* Waits for all that was posted, and perhaps a notice. False if the peer has disconnected. */
static bool finish(bool wants_notice)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct sluice_completion done;

	while (unfinished > 0 || (wants_notice && unread == 0)) {
		CHECK(sluice_cm_poll(cm, NULL, 0));
		int polled = sluice_cq_poll(cq, &done, 1);

		if (polled < 0 || time(NULL) > deadline)
			errx(1, "the peer or the device has stopped");
		if (polled == 0)
			usleep(50);
		else if (done.status == SLUICE_FLUSHED)
			return false;
		else if (done.status != SLUICE_SUCCESS)
			errx(1, "%s", sluice_status_text(done.status));
		else if (done.opcode == SLUICE_OP_RECV)
			unread++;
		else
			unfinished--;
	}
	if (wants_notice) {
		unread--;
		expect_notice();
	}
	return true;
}

/* A READ or WRITE goes to the buffer that the peer's last notice named. */
static void post(enum sluice_opcode opcode, void *buffer, uint32_t bytes)
{
	struct sluice_sge sge = { buffer, bytes, sluice_mr_lkey(mr) };
	struct sluice_send send = { .opcode = opcode,
				    .sges = &sge,
				    .sge_count = 1,
				    .remote_address = be64toh(memory.in.address),
				    .rkey = be32toh(memory.in.rkey) };

	CHECK(sluice_post_send(qp, &send, 1));
	unfinished++;
}

static bool name_buffer(const char *buffer, uint32_t bytes)
{
	memory.out = (struct notice){ htobe64((uintptr_t)buffer), htobe32(sluice_mr_rkey(mr)),
				      htobe32(bytes) };
	post(SLUICE_OP_SEND, &memory.out, sizeof(memory.out));
	return finish(true);
}

static bool serve_half(enum sluice_opcode opcode)
{
	if (!finish(true))
		return false;
	if (be32toh(memory.in.bytes) > MOST_BYTES)
		errx(1, "the client names a buffer of over %d bytes", MOST_BYTES);
	post(opcode, memory.text, be32toh(memory.in.bytes));
	if (!finish(false))
		return false;
	post(SLUICE_OP_SEND, &memory.out, sizeof(memory.out));
	return true;
}

static void serve(const struct sluice_cm_event *request)
{
	char peer[SLUICE_GID_TEXT_BYTES];
	int rounds = 0;

	make_qp(request->address_index);
	CHECK(sluice_cm_accept(request->connection, qp, NULL));
	CHECK(sluice_cm_await(request->connection, NULL, PATIENCE_SECONDS * 1000));
	while (serve_half(SLUICE_OP_READ) && serve_half(SLUICE_OP_WRITE))
		rounds++;
	CHECK(sluice_cm_await(request->connection, NULL, PATIENCE_SECONDS * 1000));
	printf("served %d rounds to %s at MTU %u\n", rounds,
	       sluice_gid_format(&request->peer, peer), request->mtu);
	CHECK(sluice_cm_release(request->connection));
	CHECK(sluice_qp_destroy(qp));
}

static void run_server(bool refuses, long clients)
{
	struct sluice_listener *listener;
	struct sluice_cm_event request;

	CHECK(sluice_cm_listen(cm, NULL, PORT, NULL, &listener));
	printf("listening on port %d\n", PORT);
	while (clients-- > 0) {
		CHECK(sluice_cm_await_request(listener, &request, PATIENCE_SECONDS * 1000));
		if (!refuses) {
			serve(&request);
			continue;
		}
		CHECK(sluice_cm_reject(request.connection, NULL, 0));
		CHECK(sluice_cm_release(request.connection));
	}
	CHECK(sluice_cm_unlisten(listener));
}

static void run_client(const char *address, long rounds, long bytes)
{
	struct sluice_connection *connection;
	struct sluice_cm_event established;
	int index = sluice_cm_route(cm, address);

	if (bytes < 1 || bytes > MOST_BYTES)
		errx(2, "BYTES must be 1 to %d", MOST_BYTES);
	CHECK(index);
	make_qp(index);
	CHECK(sluice_cm_connect(cm, qp, address, PORT, NULL, &connection));
	CHECK(sluice_cm_await(connection, &established, PATIENCE_SECONDS * 1000));
	for (long round = 0; round < rounds; round++) {
		for (long i = 0; i < bytes - 1; i++)
			memory.text[i] = (char)('a' + (round + i) % 26);
		if (!name_buffer(memory.text, bytes) || !name_buffer(memory.echo, bytes))
			errx(1, "the server disconnected in round %ld", round);
		if (memcmp(memory.text, memory.echo, bytes) != 0)
			errx(1, "the echo of round %ld differs", round);
	}
	CHECK(sluice_cm_disconnect(connection));
	CHECK(sluice_cm_await(connection, NULL, PATIENCE_SECONDS * 1000));
	printf("%ld rounds of %ld bytes came back right at MTU %u\n", rounds, bytes,
	       established.mtu);
	CHECK(sluice_cm_release(connection));
	CHECK(sluice_qp_destroy(qp));
}

static long number_from(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end != '\0' || number < 1 || number > INT32_MAX)
		errx(2, "\"%s\" is not a whole number above 0", text);
	return number;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: rping DEVICE serve|refuse [CLIENTS], or DEVICE ADDRESS [ROUNDS "
			"[BYTES]]");
	long count = argc > 3 ? number_from(argv[3]) : 1;
	long bytes = argc > 4 ? number_from(argv[4]) : 64;

	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	CHECK(sluice_eal_init(1, argv, 0));
	CHECK(sluice_device_open(argv[1], &device));
	CHECK(sluice_device_await_link(device, PATIENCE_SECONDS * 1000));
	CHECK(sluice_pd_create(device, &pd));
	CHECK(sluice_mr_register(pd, &memory, sizeof(memory),
				 SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_WRITE, &mr));
	CHECK(sluice_cq_create(device, NULL, &cq));
	CHECK(sluice_cm_create(device, NULL, &cm));
	if (strcmp(argv[2], "serve") == 0 || strcmp(argv[2], "refuse") == 0)
		run_server(strcmp(argv[2], "refuse") == 0, count);
	else
		run_client(argv[2], count, bytes);
	CHECK(sluice_cm_destroy(cm));
	CHECK(sluice_cq_destroy(cq));
	CHECK(sluice_mr_deregister(mr));
	CHECK(sluice_pd_destroy(pd));
	CHECK(sluice_device_close(device));
	if (ferror(stdout))
		errx(1, "cannot write to standard output");
	return 0;
}
