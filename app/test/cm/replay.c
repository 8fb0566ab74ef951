/* SPDX-License-Identifier: BSD-3-Clause */
/* The messages of rping between two Linux kernels, replayed at the manager in each role. */
#include <pcap/pcap.h>
#include <unistd.h>

#include "peer.h"

#define FRAME_BYTES 322
#define AT_DESTINATION_QPN 49
#define AT_MAD 62

static struct mad captured[DREP + 1];
static struct side side;

static void read_capture(void)
{
	const char *path = getenv("SLUICE_TEST_RXE_CAPTURE");
	char error[PCAP_ERRBUF_SIZE];
	struct pcap_pkthdr *header;
	const uint8_t *frame;
	int count = 0;

	if (path == NULL || access(path, R_OK) != 0) {
		print_message("skipped: SLUICE_TEST_RXE_CAPTURE names no capture\n");
		skip();
	}
	pcap_t *capture = pcap_open_offline(path, error);

	assert_non_null(capture);
	while (pcap_next_ex(capture, &header, &frame) == 1) {
		if (header->caplen != FRAME_BYTES || frame[AT_DESTINATION_QPN] != 1)
			continue;
		assert_in_range(frame[AT_MAD + AT_KIND + 1], REQ, DREP);
		memcpy(&captured[frame[AT_MAD + AT_KIND + 1]], frame + AT_MAD, sizeof(struct mad));
		count++;
	}
	pcap_close(capture);
	assert_int_equal(count, 5);
}

static void send_captured(int kind, const struct mad *of_manager)
{
	mad_set(&captured[kind], AT_REMOTE_ID, 4, mad_get(of_manager, AT_LOCAL_ID, 4));
	peer_send(captured[kind]);
}

/* The numbers are those that tshark reads from the capture. */
static void linux_connects_and_disconnects(void **state)
{
	(void)state;
	read_capture();
	peer_send(captured[REQ]);
	side_take_request(&side, &far);
	assert_int_equal(side.event.peer_port, 0xe05b);
	side_accept(&side, NULL);
	struct sluice_qp_params params = side_params(&side);
	struct mad rep = peer_expect(REP);

	assert_int_equal(params.remote.qpn, 0x11);
	assert_int_equal(params.remote.capabilities, 0);
	assert_int_equal(params.send_psn, 0xd9ad7c);
	assert_int_equal(params.remote.psn, mad_get(&rep, AT_REP_PSN, 3));
	assert_int_equal(params.mtu, 1024);
	assert_int_equal(params.ack_timeout, 17);
	assert_int_equal(params.responder_depth, 1);
	/* Linux's own reply has the same header, remote ID, depths and GUID. */
	assert_memory_equal(rep.bytes, captured[REP].bytes, AT_KIND + 2);
	assert_int_equal(mad_get(&rep, AT_REMOTE_ID, 4), 0xc3664a4a);
	assert_memory_equal(rep.bytes + 48, captured[REP].bytes + 48, 2);
	assert_memory_equal(rep.bytes + 51, captured[REP].bytes + 51, 205);
	send_captured(RTU, &rep);
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	mad_set(&captured[DREQ], AT_DREQ_QPN, 3, sluice_qp_number(side.end.qp));
	send_captured(DREQ, &rep);
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	struct mad drep = peer_expect_after(&rep, DREP);

	mad_set(&drep, AT_LOCAL_ID, 4, 0xc0664a4a);
	assert_memory_equal(drep.bytes, captured[DREP].bytes, sizeof(drep));
	side_release(&side);
}

static void linux_accepts(void **state)
{
	struct sluice_cm_params params = { .timeout_ms = 600000,
					   .peer_capabilities = SLUICE_ENDPOINT_ATOMIC_WRITE };

	(void)state;
	read_capture();
	side_connect(&side, &far, NEAR_IP, &params);
	struct mad req = peer_expect(REQ);

	assert_memory_equal(req.bytes + AT_REQ_SERVICE, captured[REQ].bytes + AT_REQ_SERVICE, 8);
	/* The addresses in the IP header are the other way round. */
	assert_memory_equal(req.bytes + 168, captured[REQ].bytes + 184, 16);
	assert_memory_equal(req.bytes + 184, captured[REQ].bytes + 168, 16);
	send_captured(REP, &req);
	peer_expect(RTU);
	expect_event(&far, SLUICE_CM_ESTABLISHED, 0);
	assert_int_equal(side_params(&side).send_psn, 0x98fe74);
	assert_int_equal(side_params(&side).remote.psn, mad_get(&req, AT_REQ_PSN, 3));
	assert_int_equal(side_params(&side).initiator_depth, 1);
	assert_int_equal(side_params(&side).remote.capabilities, SLUICE_ENDPOINT_ATOMIC_WRITE);
	assert_ok(sluice_cm_disconnect(side.connection));
	struct mad dreq = peer_expect(DREQ);

	assert_memory_equal(dreq.bytes + AT_DREQ_QPN, captured[DREQ].bytes + AT_DREQ_QPN, 224);
	send_captured(DREP, &req);
	expect_event(&far, SLUICE_CM_DISCONNECTED, 0);
	side_release(&side);
}

int test_replay(void)
{
	static const struct CMUnitTest tests[] = {
		PEER_TEST(linux_connects_and_disconnects),
		PEER_TEST(linux_accepts),
	};

	return cmocka_run_group_tests_name("replay", tests, peer_open_nodes, nodes_close);
}
