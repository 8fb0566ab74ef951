/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A forwarder between ports 0 and 1 that also uses port 1 for RDMA. It runs until it is
 * interrupted.
 *
 *     tap EAL-ARGUMENTS -- ADDRESS/PREFIX stream COLLECTOR   writes port 0's input into a ring
 *     tap EAL-ARGUMENTS -- ADDRESS/PREFIX collect FILE       has that ring, and saves it as a pcap
 *
 * The streamer registers no memory: packets go from the very mbufs that it forwards. It writes
 * records and then their count, and reads the collector's count to learn of free slots. While there
 * is none it leaves port 0 unread, so every packet that it forwards is captured.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_malloc.h>

#include <sluice.h>

#define SHARED_PORT 1
#define CM_PORT 7175
#define BURST 32
#define SLOTS 256
#define SNAP_BYTES 2032u
#define SEND_DEPTH (2 * SLOTS + 1)
#define IDLE_ROUNDS 1000
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

/* As in a pcap file. */
struct record {
	uint32_t seconds, nanoseconds, captured, length;
};

struct ring {
	uint64_t produced, consumed;
	struct slot {
		struct record record;
		uint8_t bytes[SNAP_BYTES];
	} slots[SLOTS];
};

/* What the collector's acceptance carries. */
static struct {
	uint64_t address;
	uint32_t rkey;
} remote;

/* In DPDK's heap, which the PD's own key covers. */
static struct streamer {
	uint64_t produced, consumed;
	uint64_t answer; /* of the READ that is out */
	bool is_asking;
	unsigned int requests; /* in the send queue */
	struct record records[SLOTS];
} * streamer;

/* The packets on their way to a port. */
static struct outlet {
	struct rte_mbuf *packets[BURST];
	uint16_t next, count;
	uint64_t sent;
} outlets[2];

static struct sluice_device *device;
static struct sluice_pd *pd;
static struct sluice_cq *cq;
static struct sluice_qp *qp;
static struct sluice_cm *cm;
static struct sluice_connection *connection;
static bool is_connected;
static volatile sig_atomic_t must_stop;

static void stop(int signal_number __rte_unused)
{
	must_stop = 1;
}

/* The shared port has a second queue, for the device to send on. */
static void start_port(uint16_t port, struct rte_mempool *pool)
{
	uint16_t queues = port == SHARED_PORT ? 2 : 1;

	CHECK(rte_eth_dev_configure(port, queues, queues, &(struct rte_eth_conf){ 0 }));
	for (uint16_t queue = 0; queue < queues; queue++) {
		CHECK(rte_eth_rx_queue_setup(port, queue, 512, SOCKET_ID_ANY, NULL, pool));
		CHECK(rte_eth_tx_queue_setup(port, queue, 512, SOCKET_ID_ANY, NULL));
	}
	CHECK(rte_eth_dev_start(port));
	(void)rte_eth_promiscuous_enable(port); /* a port with no filter refuses */
}

static void post(struct sluice_send *requests, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		requests[i].remote_address += remote.address;
		requests[i].rkey = remote.rkey;
	}
	if (sluice_post_send(qp, requests, count) != count)
		errx(1, "cannot post");
	streamer->requests += count;
}

static void stream(struct rte_mbuf **packets, uint16_t count)
{
	struct sluice_sge sges[BURST + 1][2];
	struct sluice_send requests[BURST + 1];
	uint32_t lkey = sluice_pd_lkey(pd);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];
		uint64_t slot = streamer->produced++ % SLOTS;
		struct record *record = &streamer->records[slot];

		*record = (struct record){ now.tv_sec, now.tv_nsec,
					   RTE_MIN(packet->data_len, SNAP_BYTES), packet->pkt_len };
		sges[i][0] = (struct sluice_sge){ record, sizeof(*record), lkey };
		sges[i][1] = (struct sluice_sge){ rte_pktmbuf_mtod(packet, void *),
						  record->captured, lkey };
		/* The port frees one reference, and the completion the other. */
		rte_pktmbuf_refcnt_update(packet, 1);
		requests[i] = (struct sluice_send){
			.id = (uintptr_t)packet,
			.opcode = SLUICE_OP_WRITE,
			.sges = sges[i],
			.sge_count = 2,
			.remote_address = offsetof(struct ring, slots) + slot * sizeof(struct slot),
		};
	}
	/* A QP's WRITEs land in order, so the count never runs ahead of the records. */
	sges[count][0] = (struct sluice_sge){ &streamer->produced, sizeof(uint64_t), 0 };
	requests[count] = (struct sluice_send){ .opcode = SLUICE_OP_WRITE,
						.flags = SLUICE_SEND_INLINE,
						.sges = sges[count],
						.sge_count = 1,
						.remote_address = offsetof(struct ring, produced) };
	post(requests, count + 1);
}

static bool has_room_for_burst(void)
{
	return is_connected && streamer->produced + BURST <= streamer->consumed + SLOTS &&
	       streamer->requests + BURST + 2 <= SEND_DEPTH;
}

static int tend_stream(void)
{
	struct sluice_completion done[BURST];
	int count = sluice_cq_poll(cq, done, BURST);

	CHECK(count);
	for (int i = 0; i < count; i++) {
		if (done[i].status != SLUICE_SUCCESS)
			errx(1, "the stream has broken: %s", sluice_status_text(done[i].status));
		rte_pktmbuf_free((struct rte_mbuf *)(uintptr_t)done[i].id);
		if (done[i].opcode == SLUICE_OP_READ) {
			streamer->consumed = streamer->answer;
			streamer->is_asking = false;
		}
	}
	streamer->requests -= count;
	if (streamer->produced - streamer->consumed > SLOTS / 2 && !streamer->is_asking) {
		struct sluice_sge sge = { &streamer->answer, sizeof(uint64_t), sluice_pd_lkey(pd) };

		streamer->is_asking = true;
		post(&(struct sluice_send){ .opcode = SLUICE_OP_READ,
					    .sges = &sge,
					    .sge_count = 1,
					    .remote_address = offsetof(struct ring, consumed) },
		     1);
	}
	return count;
}

/* The device runs on this thread, so the ring does not change meanwhile. */
static int collect(struct ring *ring, FILE *file)
{
	int count = 0;

	sluice_device_progress(device, 0);
	for (; ring->consumed < ring->produced && count < BURST; count++) {
		const struct slot *slot = &ring->slots[ring->consumed++ % SLOTS];

		if (slot->record.captured > SNAP_BYTES)
			errx(1, "the streamer has written a bad record");
		if (fwrite(slot, sizeof(slot->record) + slot->record.captured, 1, file) != 1)
			err(1, "cannot save the capture");
	}
	if (count == 0 && fflush(file) != 0)
		err(1, "cannot save the capture");
	return count;
}

static int forward(uint16_t from, uint16_t queue)
{
	struct outlet *outlet = &outlets[!from];
	bool captures = from != SHARED_PORT && streamer != NULL;
	int received = 0;

	if (outlet->next == outlet->count && (!captures || has_room_for_burst())) {
		int left = received = rte_eth_rx_burst(from, queue, outlet->packets, BURST);

		if (from == SHARED_PORT)
			CHECK(left = sluice_port_take(device, 0, outlet->packets, received, 0));
		if (captures && left > 0)
			stream(outlet->packets, left);
		outlet->next = 0;
		outlet->count = left;
	}
	uint16_t sent = rte_eth_tx_burst(!from, 0, outlet->packets + outlet->next,
					 outlet->count - outlet->next);

	outlet->next += sent;
	outlet->sent += sent;
	return received + sent;
}

static void tend_connection(void)
{
	struct sluice_cm_params params = { .private_data = &remote,
					   .private_bytes = sizeof(remote) };
	struct sluice_cm_event event;

	if (sluice_cm_poll(cm, &event, 1) != 1)
		return;
	if (event.type == SLUICE_CM_REQUEST && connection != NULL) {
		CHECK(sluice_cm_reject(event.connection, NULL, 0));
		CHECK(sluice_cm_release(event.connection));
	} else if (event.type == SLUICE_CM_REQUEST) {
		connection = event.connection;
		CHECK(sluice_cm_accept(connection, qp, &params));
	} else if (event.type == SLUICE_CM_ESTABLISHED) {
		if (streamer != NULL)
			memcpy(&remote, event.private_data, sizeof(remote));
		is_connected = true;
	} else if (event.type == SLUICE_CM_DISCONNECTED) {
		must_stop = 1;
	} else {
		errx(1, "cannot connect: %s", strerror(-event.status));
	}
}

static void run(struct ring *ring, FILE *file)
{
	for (unsigned int idle = 0; !must_stop;) {
		int work = forward(0, 0) + forward(SHARED_PORT, 0) + forward(SHARED_PORT, 1);

		work += streamer != NULL ? tend_stream() : collect(ring, file);
		if (work == 0 || !is_connected)
			tend_connection();
		idle = work > 0 ? 0 : idle + 1;
		if (idle > IDLE_ROUNDS)
			usleep(200);
	}
	printf("forwarded %" PRIu64 " to port 0 and %" PRIu64 " to port 1, and captured %" PRIu64
	       "\n",
	       outlets[0].sent, outlets[1].sent,
	       ring != NULL ? ring->consumed : streamer->produced);
	CHECK(sluice_cm_release(connection));
}

static void run_streamer(const char *collector)
{
	streamer = rte_zmalloc(NULL, sizeof(*streamer), 0);
	if (streamer == NULL)
		errx(1, "no DPDK memory");
	CHECK(sluice_cm_connect(cm, qp, collector, CM_PORT, NULL, &connection));
	run(NULL, NULL);
}

static void run_collector(const char *path)
{
	/* Nanoseconds, version 2.4, Ethernet. */
	static const uint32_t pcap_header[] = { 0xa1b23c4d, 0x40002, 0, 0, SNAP_BYTES, 1 };
	static struct ring ring;
	struct sluice_listener *listener;
	struct sluice_mr *mr;
	FILE *file = fopen(path, "we");

	if (file == NULL || fwrite(pcap_header, sizeof(pcap_header), 1, file) != 1)
		err(1, "%s", path);
	CHECK(sluice_mr_register(pd, &ring, sizeof(ring),
				 SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ, &mr));
	remote.address = (uintptr_t)&ring;
	remote.rkey = sluice_mr_rkey(mr);
	CHECK(sluice_cm_listen(cm, NULL, CM_PORT, NULL, &listener));
	printf("collecting\n");
	run(&ring, file);
	if (fclose(file) != 0)
		err(1, "%s", path);
	CHECK(sluice_cm_unlisten(listener));
	CHECK(sluice_mr_deregister(mr));
}

int main(int argc, char **argv)
{
	struct sluice_qp_attr attr = { .flags = SLUICE_QP_SINGLE_THREADED | SLUICE_QP_SIGNAL_ALL,
				       .send_depth = SEND_DEPTH,
				       .send_sges = 2,
				       .inline_bytes = sizeof(uint64_t) };
	int taken = sluice_eal_init(argc, argv, 0);
	char spec[128];

	CHECK(taken);
	argv += taken;
	if (argc - taken != 4 || rte_eth_dev_count_avail() != 2 ||
	    (strcmp(argv[2], "stream") != 0 && strcmp(argv[2], "collect") != 0))
		errx(2, "usage: tap EAL-ARGUMENTS-FOR-TWO-PORTS -- ADDRESS/PREFIX "
			"(stream COLLECTOR | collect FILE)");
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	(void)signal(SIGINT, stop);
	(void)signal(SIGTERM, stop);
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"packets", 8191, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	if (pool == NULL)
		errx(1, "no DPDK memory");
	start_port(0, pool);
	start_port(SHARED_PORT, pool);
	(void)snprintf(spec, sizeof(spec), "soft,shared_port=%d,tx_queue=1,ip=%s", SHARED_PORT,
		       argv[1]);
	CHECK(sluice_device_open(spec, &device));
	CHECK(sluice_pd_create(device, &pd));
	CHECK(sluice_cq_create(device, NULL, &cq));
	attr.send_cq = cq;
	CHECK(sluice_qp_create(pd, &attr, &qp));
	CHECK(sluice_cm_create(device, NULL, &cm));
	(strcmp(argv[2], "stream") == 0 ? run_streamer : run_collector)(argv[3]);
	CHECK(sluice_cm_destroy(cm));
	CHECK(sluice_qp_destroy(qp));
	CHECK(sluice_cq_destroy(cq));
	CHECK(sluice_pd_destroy(pd));
	CHECK(sluice_device_close(device));
	/* Not the shared port: if that is a memif, stopping it races with its peer's exit. */
	CHECK(rte_eth_dev_stop(0));
	sluice_eal_cleanup();
	if (fflush(stdout) != 0 || ferror(stdout))
		errx(1, "cannot write to standard output");
	return 0;
}
