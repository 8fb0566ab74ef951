/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Eight threads serve one UD QP number. A client sends 1,000 UDP flows to it; each thread echoes
 * the flows that hash to it, and every echo comes from that one number.  Usage: qp_groups [DEVICE]
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rte_ip.h>
#include <rte_udp.h>

#include <sluice.h>

#define WORKERS 8
#define FLOWS 1000
#define ROUNDS 4
#define WINDOW 125
#define QKEY 0x11
#define PATIENCE_SECONDS 30
#define CHECK(call) ((call) < 0 ? errx(1, "%s failed", #call) : (void)0)

struct packet {
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint16_t flow;
	uint16_t round;
};

struct worker {
	pthread_t thread;
	struct sluice_qpg_rx *rx;
	struct sluice_qp *tx;
	struct sluice_cq *cq;
	uint16_t next_round[FLOWS];
	unsigned int flows;
};

static struct sluice_ah *to_self;
static atomic_bool finished;

/* Sends inline, so the packet needs no key. Two machines would name each other in the handle. */
static void send_packet(struct sluice_qp *qp, struct packet *packet, uint32_t qpn)
{
	struct sluice_sge sge = { packet, sizeof(*packet), 0 };
	struct sluice_send send = { .opcode = SLUICE_OP_SEND,
				    .flags = SLUICE_SEND_INLINE | SLUICE_SEND_SIGNALED,
				    .sges = &sge,
				    .sge_count = 1,
				    .datagram = { to_self, qpn, QKEY } };

	CHECK(sluice_post_send(qp, &send, 1));
}

static void *serve(void *argument)
{
	struct worker *worker = argument;
	struct sluice_qpg_datagram datagrams[32];
	struct sluice_completion sent[WINDOW];

	while (!atomic_load(&finished)) {
		int count = sluice_qpg_receive(worker->rx, datagrams, RTE_DIM(datagrams));

		CHECK(count);
		for (int i = 0; i < count; i++) {
			struct packet *packet = datagrams[i].payload;

			if (datagrams[i].length != sizeof(*packet) || packet->flow >= FLOWS)
				continue;
			/* A flow's state needs no lock: no other thread ever sees the flow. */
			if (packet->round != worker->next_round[packet->flow]++)
				errx(1, "flow %u is out of order", packet->flow);
			worker->flows += packet->round == 0;
			send_packet(worker->tx, packet, datagrams[i].source_qpn);
		}
		CHECK(sluice_cq_poll(worker->cq, sent, RTE_DIM(sent)));
		if (count == 0)
			sched_yield();
	}
	return NULL;
}

static struct packet packet_of(unsigned int number)
{
	uint16_t flow = number / ROUNDS;

	return (struct packet){
		.ip = { .version_ihl = RTE_IPV4_VHL_DEF,
			.total_length = RTE_BE16(sizeof(struct packet)),
			.next_proto_id = IPPROTO_UDP,
			.src_addr = rte_cpu_to_be_32(RTE_IPV4(198U, 51, 100, 1 + flow % 97)),
			.dst_addr = RTE_BE32(RTE_IPV4(203U, 0, 113, 1)) },
		.udp = { .src_port = rte_cpu_to_be_16(32768 + flow * 29), .dst_port = RTE_BE16(7) },
		.flow = flow,
		.round = number % ROUNDS,
	};
}

static void await_echoes(struct sluice_cq *cq, uint32_t server)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct sluice_completion done;

	for (int echoes = 0, polled; echoes < WINDOW;) {
		CHECK(polled = sluice_cq_poll(cq, &done, 1));
		if (polled == 0 && time(NULL) > deadline)
			errx(1, "a datagram was lost, and UD does not send it again");
		else if (polled == 0)
			sched_yield();
		else if (done.status != SLUICE_SUCCESS)
			errx(1, "%s", sluice_status_text(done.status));
		else if (done.opcode == SLUICE_OP_RECV && done.source_qpn != server)
			errx(1, "an echo came from QP %#x", done.source_qpn);
		else
			echoes += done.opcode == SLUICE_OP_RECV;
	}
}

static void run_client(struct sluice_pd *pd, uint32_t share, uint32_t server)
{
	static uint8_t echo[SLUICE_GRH_BYTES + sizeof(struct packet)];
	struct sluice_qp_attr attr = { .transport = SLUICE_TRANSPORT_UD,
				       .qkey = QKEY,
				       .send_depth = 2 * WINDOW,
				       .inline_bytes = sizeof(struct packet) };
	struct sluice_qp *qp;
	struct sluice_mr *mr;

	CHECK(sluice_mr_register(pd, echo, sizeof(echo), SLUICE_ACCESS_LOCAL_WRITE, &mr));
	CHECK(sluice_cq_create(sluice_pd_device(pd), &(struct sluice_cq_attr){ .share = share },
			       &attr.send_cq));
	CHECK(sluice_qp_create(pd, &attr, &qp));
	for (unsigned int number = 0; number < FLOWS * ROUNDS; number++) {
		struct sluice_sge sge = { echo, sizeof(echo), sluice_mr_lkey(mr) };
		struct packet packet = packet_of(number);

		CHECK(sluice_post_recv(qp, &(struct sluice_recv){ .sges = &sge, .sge_count = 1 },
				       1));
		send_packet(qp, &packet, server);
		if ((number + 1) % WINDOW == 0)
			await_echoes(attr.send_cq, server);
	}
	CHECK(sluice_qp_destroy(qp));
	CHECK(sluice_cq_destroy(attr.send_cq));
	CHECK(sluice_mr_deregister(mr));
}

static void make_worker(struct sluice_qpg *group, struct sluice_qpg_rx_attr place,
			struct worker *worker)
{
	struct sluice_cq_attr cq_attr = { .flags = SLUICE_CQ_SINGLE_THREADED,
					  .share = place.share };
	struct sluice_qp_attr attr = { .send_depth = 4 * WINDOW,
				       .inline_bytes = sizeof(struct packet) };

	CHECK(sluice_qpg_rx_create(group, &place, &worker->rx));
	CHECK(sluice_cq_create(sluice_qp_device(sluice_qpg_parent(group)), &cq_attr, &worker->cq));
	attr.send_cq = worker->cq;
	CHECK(sluice_qpg_tx_create(group, &attr, &worker->tx));
}

static void report(const struct worker *workers, bool by_device)
{
	int worst = 0;

	printf("%d flows, spread by the %s:", FLOWS, by_device ? "device" : "library");
	for (int i = 0; i < WORKERS; i++) {
		printf(" %u", workers[i].flows);
		worst = RTE_MAX(worst, abs((int)workers[i].flows - FLOWS / WORKERS));
	}
	printf("\nat most %.1f%% from even; all %d echoes came from the parent\n",
	       100.0 * worst * WORKERS / FLOWS, FLOWS * ROUNDS);
}

int main(int argc, char **argv)
{
	static struct worker workers[WORKERS];
	struct sluice_qpg_attr attr = { .rx_children = WORKERS,
					.tx_children = WORKERS,
					.qkey = QKEY };
	struct sluice_device_attr limits;
	struct sluice_ah_attr self = { 0 };
	struct sluice_device *device;
	struct sluice_qpg *group;
	struct sluice_pd *pd;
	cpu_set_t cpus;

	/* The EAL pins this thread, and the workers would inherit its one CPU. */
	CHECK(sched_getaffinity(0, sizeof(cpus), &cpus));
	CHECK(sluice_eal_init(1, argv, 0));
	CHECK(sched_setaffinity(0, sizeof(cpus), &cpus));
	CHECK(sluice_device_open(argc > 1 ? argv[1] : "soft,shares=9", &device));
	CHECK(sluice_device_await_link(device, 30000)); /* A card's link takes seconds. */
	CHECK(sluice_device_query(device, &limits));
	CHECK(sluice_pd_create(device, &pd));
	CHECK(sluice_address_gid(device, 0, &self.gid));
	memcpy(self.mac, limits.mac, sizeof(self.mac));
	CHECK(sluice_ah_create(pd, &self, &to_self));

	CHECK(sluice_qpg_create(pd, &attr, &group));
	for (uint32_t i = 0; i < WORKERS; i++)
		make_worker(group, (struct sluice_qpg_rx_attr){ i, i % limits.shares },
			    &workers[i]);
	CHECK(sluice_qpg_start(group));
	for (int i = 0; i < WORKERS; i++)
		CHECK(-pthread_create(&workers[i].thread, NULL, serve, &workers[i]));
	run_client(pd, WORKERS % limits.shares, sluice_qp_number(sluice_qpg_parent(group)));
	atomic_store(&finished, true);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i].thread, NULL);
	report(workers, limits.capabilities & SLUICE_CAP_RSS);

	CHECK(sluice_qpg_stop(group));
	for (int i = 0; i < WORKERS; i++) {
		CHECK(sluice_qpg_rx_destroy(workers[i].rx));
		CHECK(sluice_qpg_tx_destroy(group, workers[i].tx));
		CHECK(sluice_cq_destroy(workers[i].cq));
	}
	CHECK(sluice_qpg_destroy(group));
	CHECK(sluice_ah_destroy(to_self));
	CHECK(sluice_pd_destroy(pd));
	CHECK(sluice_device_close(device));
	CHECK(fflush(stdout));
	return 0;
}
