/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Floods on an in-memory port. All through each, an established QP sends and receives a WRITE in
 * every round, and nothing is logged. Rounds are counted, not timed.
 */
#include <rte_log.h>

#include "../cm/mad.h"
#include "hw_field.h"
#include "script.h"
#include "topics.h"

#define PORT 7174
#define IPV6_HOP_BY_HOP 0
#define ROUNDS 64
#define FRAMES_PER_ROUND 48
#define FLOOD_FRAMES (ROUNDS * FRAMES_PER_ROUND)
#define WRITE_BYTES 100
#define BACKLOG 8
#define CONNECTIONS 16
#define MOST_STRANGERS 64
#define UD_SEND 0x64
#define DETH_BYTES 8

static struct sluice_cm *cm;
static struct sluice_listener *listener;
static FILE *log_stream;
static char *log_text;
static size_t log_length;
/* What the device has sent, beside the QP's packets. */
static struct answers {
	unsigned int all;
	unsigned int rejections[SLUICE_CM_REASON_VERSION + 1];
} answers;

static int start(void **state)
{
	/* An hour between requests for a MAC, so that each stranger is asked once. */
	const struct sluice_neigh_attr patient = { .retry_ms = 3600000 };
	struct sluice_cm_attr attr = { .max_connections = CONNECTIONS };

	script_setup(state);
	assert_ok(sluice_neigh_create(script.fixture.device, &patient, &attr.neigh));
	assert_ok(sluice_neigh_add(attr.neigh, IPV4, &script.peer.gid, script.peer.mac));
	assert_ok(sluice_cm_create(script.fixture.device, &attr, &cm));
	assert_ok(sluice_cm_listen(cm, NULL, PORT,
				   &(struct sluice_listen_attr){ .backlog = BACKLOG }, &listener));
	settle();
	cable_empty();
	answers = (struct answers){ 0 };
	log_stream = open_memstream(&log_text, &log_length);
	assert_ok(rte_openlog_stream(log_stream));
	return 0;
}

static int stop(void **state)
{
	struct sluice_neigh *neigh = sluice_cm_neigh(cm);

	(void)state;
	assert_ok(rte_openlog_stream(NULL));
	assert_ok(fclose(log_stream));
	free(log_text);
	assert_ok(sluice_cm_unlisten(listener));
	assert_ok(sluice_cm_destroy(cm));
	assert_ok(sluice_neigh_destroy(neigh));
	return 0;
}

/* Gives how many of the frames were for the QP's peer. */
static unsigned int read_cable(void)
{
	static struct raw_frame frame;
	const uint32_t bth = ETHERNET_BYTES + 20 + 8;
	unsigned int of_the_qp = 0;
	struct mad mad;

	while (cable_get(&frame)) {
		if (hw_load_be32(frame.bytes + bth + 4) == script.peer.qpn && frame.length > bth) {
			of_the_qp++;
			continue;
		}
		/* The neighbour table's own reports of its groups are no answers. */
		if (frame.bytes[0] == 0x33 && frame.bytes[ETHERNET_BYTES + 6] == IPV6_HOP_BY_HOP)
			continue;
		answers.all++;
		memcpy(&mad, frame.bytes + bth + 12 + DETH_BYTES, sizeof(mad));
		if (frame.length > sizeof(mad) && mad_get(&mad, AT_KIND, 2) == REJ) {
			assert_true(mad_get(&mad, AT_REJ_REASON, 2) < COUNT_OF(answers.rejections));
			answers.rejections[mad_get(&mad, AT_REJ_REASON, 2)]++;
		}
	}
	return of_the_qp;
}

static void flood(struct raw_frame (*nth_frame)(uint32_t n), void (*take_events)(void))
{
	for (uint32_t round = 0; round < ROUNDS; round++) {
		for (uint32_t i = 0; i < FRAMES_PER_ROUND; i++) {
			struct raw_frame frame = nth_frame(round * FRAMES_PER_ROUND + i);

			cable_put(&frame);
		}
		PEER_SEND(WRITE_ONLY, .ack_requested = true, .psn = round, AT(MTU),
			  .dma_length = WRITE_BYTES, .length = WRITE_BYTES);
		post_request(SLUICE_OP_WRITE, round, WRITE_BYTES);
		settle();
		assert_ok(sluice_cm_poll(cm, NULL, 0));
		if (take_events != NULL)
			take_events();
		settle();
		/* Its request, and its ACK. */
		assert_int_equal(read_cable(), 2);
		assert_memory_equal(script.end.memory + MTU, script.data + (size_t)round * MTU,
				    WRITE_BYTES);
		peer_acknowledge(ACK, round);
		expect_status(round, SLUICE_SUCCESS);
	}
	assert_true(is_zero(script.end.memory, MTU));
	assert_ok(fflush(log_stream));
	assert_string_equal(log_text, "");
}

static struct raw_frame bad_packet(uint32_t n)
{
	struct raw_frame frame = peer_frame((struct packet){
		WRITE_ONLY, .psn = n / FRAMES_PER_ROUND, AT(0), .dma_length = 8, .length = 8 });
	/* The source and the destination, the transport, the version, the partition and the QP. */
	const uint32_t spoilt[] = { frame.udp - 5, frame.udp - 1, frame.bth,
				    frame.bth + 1, frame.bth + 3, frame.bth + 5 };
	const uint32_t which = n % (COUNT_OF(spoilt) + 2);

	if (which < COUNT_OF(spoilt)) {
		frame.bytes[spoilt[which]] ^= 0x21;
		frame_seal(&frame);
	} else if (which == COUNT_OF(spoilt)) {
		frame.bytes[frame.length - 1] ^= 1;
	} else {
		frame.length -= 5;
	}
	return frame;
}

static void bad_packets_are_counted_and_get_no_answer(void **state)
{
	(void)state;
	flood(bad_packet, NULL);
	assert_int_equal(counted_all("drop_"), FLOOD_FRAMES);
	assert_int_equal(answers.all, 0);
}

static void a_round_sends_and_returns_while_the_port_stays_full(void **state)
{
	const uint32_t waiting = 1024;

	(void)state;
	for (uint32_t n = 0; n < waiting; n++) {
		struct raw_frame frame = bad_packet(n);

		cable_put(&frame);
	}
	post_request(SLUICE_OP_WRITE, 1, WRITE_BYTES);
	sluice_device_progress(script.fixture.device, 0);
	assert_int_equal(read_cable(), 1);
	assert_in_range(counted_all("drop_"), 1, waiting / 4);
}

static struct raw_frame frame_of(struct station from, struct mad mad)
{
	struct station to = script.device;
	uint8_t body[DETH_BYTES + sizeof(mad)];
	struct raw_frame frame;

	to.qpn = SLUICE_GSI_QPN;
	hw_store_be32(body, SLUICE_GSI_QKEY);
	hw_store_be32(body + 4, SLUICE_GSI_QPN);
	memcpy(body + DETH_BYTES, &mad, sizeof(mad));
	frame_build(&frame, &from, &to,
		    &(struct packet){ UD_SEND, .length = sizeof(body), .payload = body });
	return frame;
}

static struct raw_frame request_to(uint16_t port, uint32_t n)
{
	return frame_of(script.peer, mad_request_between(&script.peer.gid, &script.device.gid, port,
							 n + 1, n + 2));
}

static struct raw_frame request(uint32_t n)
{
	return request_to(PORT, n);
}

static struct raw_frame request_to_nobody(uint32_t n)
{
	return request_to(PORT + 1, n);
}

static void requests_to_nobody_get_one_rejection_each(void **state)
{
	(void)state;
	flood(request_to_nobody, NULL);
	assert_int_equal(answers.rejections[SLUICE_CM_REASON_NO_LISTENER], FLOOD_FRAMES);
	assert_int_equal(answers.all, FLOOD_FRAMES);
}

static void requests_that_nobody_reads_stop_at_the_backlog(void **state)
{
	struct sluice_cm_event events[BACKLOG + 1];

	(void)state;
	flood(request, NULL);
	assert_int_equal(answers.all, 0);
	assert_int_equal(sluice_cm_poll(cm, events, COUNT_OF(events)), BACKLOG);
	for (int i = 0; i < BACKLOG; i++)
		assert_ok(sluice_cm_release(events[i].connection));
}

static void release_all(void)
{
	struct sluice_cm_event event;

	while (sluice_cm_poll(cm, &event, 1) == 1)
		assert_ok(sluice_cm_release(event.connection));
}

static void requests_that_are_rejected_leave_room_for_more(void **state)
{
	(void)state;
	flood(request, release_all);
	assert_int_equal(answers.rejections[SLUICE_CM_REASON_PROGRAM], ROUNDS * BACKLOG);
	assert_int_equal(answers.all, ROUNDS * BACKLOG);
}

static struct sluice_connection *kept[CONNECTIONS];
static unsigned int kept_count;

static void reject_and_keep_all(void)
{
	struct sluice_cm_event event;

	while (sluice_cm_poll(cm, &event, 1) == 1) {
		assert_true(kept_count < CONNECTIONS);
		assert_ok(sluice_cm_reject(event.connection, NULL, 0));
		kept[kept_count++] = event.connection;
	}
}

static void requests_past_max_connections_are_rejected_at_once(void **state)
{
	(void)state;
	flood(request, reject_and_keep_all);
	assert_int_equal(kept_count, CONNECTIONS);
	assert_int_equal(answers.rejections[SLUICE_CM_REASON_NO_RESOURCES],
			 FLOOD_FRAMES - CONNECTIONS / BACKLOG * FRAMES_PER_ROUND);
	while (kept_count > 0)
		assert_ok(sluice_cm_release(kept[--kept_count]));
}

static struct station stranger(uint32_t n)
{
	struct station station = script.peer;

	hw_store_be32(station.gid.bytes + 12, 0xc6120001 + n); /* from 198.18.0.1 */
	return station;
}

/* Each kind that is answered though it has no connection, from an address that answers no ARP. */
static struct raw_frame message_of_a_stranger(uint32_t n)
{
	static const int kinds[] = { REQ, REP, DREQ };

	return frame_of(stranger(n), mad_make(kinds[n % COUNT_OF(kinds)], n + 1, 0));
}

static void strangers_cannot_fill_the_neighbour_table(void **state)
{
	const struct station wanted = stranger(FLOOD_FRAMES);
	uint8_t mac[6];

	(void)state;
	flood(message_of_a_stranger, NULL);
	assert_int_equal(sluice_neigh_resolve(sluice_cm_neigh(cm), IPV4, &wanted.gid, mac),
			 -EINPROGRESS);
	assert_int_equal(answers.all, MOST_STRANGERS);
}

int test_floods(void)
{
#define FLOOD_TEST(test) cmocka_unit_test_setup_teardown(test, start, stop)
	const struct CMUnitTest tests[] = {
		FLOOD_TEST(bad_packets_are_counted_and_get_no_answer),
		FLOOD_TEST(a_round_sends_and_returns_while_the_port_stays_full),
		FLOOD_TEST(requests_to_nobody_get_one_rejection_each),
		FLOOD_TEST(requests_that_nobody_reads_stop_at_the_backlog),
		FLOOD_TEST(requests_that_are_rejected_leave_room_for_more),
		FLOOD_TEST(requests_past_max_connections_are_rejected_at_once),
		FLOOD_TEST(strangers_cannot_fill_the_neighbour_table),
	};

	return SCRIPT_RUN("floods", tests);
}
