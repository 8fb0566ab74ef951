/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

#define PEER_FIRST_PSN (PSN_MASK - 1)
#define DEVICE_FIRST_PSN (PSN_MASK - 2)
#define ROUNDS_TO_SETTLE 8

struct script script;

int script_open(void **state)
{
	(void)state;
	cable_open();
	fixture_open(&script.fixture, CABLE_ARGUMENT ",shares=2,ip=192.0.2.1,ip=2001:db8::1");
	fill_pattern(script.data, sizeof(script.data), 1);
	return 0;
}

static void disconnect(void)
{
	end_destroy(&script.end);
	do {
		cable_empty();
		settle();
	} while (cable_waiting() > 0);
}

int script_close(void **state)
{
	(void)state;
	disconnect();
	fixture_close(&script.fixture);
	cable_close();
	return 0;
}

static int read_counters(struct sluice_counter *counters)
{
	int count =
		sluice_device_counters(script.fixture.device, counters, COUNT_OF(script.counters));

	assert_in_range(count, 1, COUNT_OF(script.counters));
	return count;
}

void script_connect(enum family family, const struct sluice_qp_params *params)
{
	struct sluice_qp_params all = params != NULL ? *params : (struct sluice_qp_params){ 0 };
	struct sluice_endpoint peer = { .mac = { 2, 0, 0, 0, 0, 2 },
					.qpn = 0xabcdef,
					.psn = PEER_FIRST_PSN,
					.responder_depth = 4 };
	struct sluice_endpoint device;

	disconnect();
	end_create(&script.fixture, &script.end, NULL,
		   &(struct sluice_qp_attr){ .address_index = family });
	assert_ok(sluice_gid_parse(family == IPV4 ? "192.0.2.2" : "2001:db8::2", &peer.gid));
	assert_ok(sluice_qp_endpoint(script.end.qp, &device));
	all.mask |= SLUICE_QP_PARAM_MTU | SLUICE_QP_PARAM_SEND_PSN | SLUICE_QP_PARAM_ACK_TIMEOUT;
	all.mtu = all.mtu != 0 ? all.mtu : MTU;
	all.send_psn = DEVICE_FIRST_PSN;
	assert_ok(sluice_qp_connect(script.end.qp, &peer, &all));
	script.device = (struct station){ .gid = device.gid, .qpn = device.qpn };
	script.peer = (struct station){ .gid = peer.gid, .qpn = peer.qpn };
	memcpy(script.device.mac, device.mac, sizeof(device.mac));
	memcpy(script.peer.mac, peer.mac, sizeof(peer.mac));
	read_counters(script.counters);
}

int script_setup(void **state)
{
	(void)state;
	script_connect(IPV4, NULL);
	return 0;
}

static bool is_response(const struct packet *packet)
{
	return packet->opcode >= READ_FIRST && packet->opcode <= ATOMIC_ACKNOWLEDGE;
}

struct raw_frame peer_frame(struct packet packet)
{
	struct raw_frame frame;

	if (packet.payload == NULL)
		packet.payload = script.data + packet.psn * MTU % (sizeof(script.data) / 2);
	packet.psn += is_response(&packet) ? DEVICE_FIRST_PSN : PEER_FIRST_PSN;
	frame_build(&frame, &script.peer, &script.device, &packet);
	return frame;
}

void peer_send(struct packet packet)
{
	struct raw_frame frame = peer_frame(packet);

	cable_put(&frame);
}

void peer_acknowledge(uint8_t syndrome, uint32_t psn)
{
	PEER_SEND(ACKNOWLEDGE, .syndrome = syndrome, .psn = psn);
}

void settle(void)
{
	for (int round = 0; round < ROUNDS_TO_SETTLE; round++)
		sluice_device_progress(script.fixture.device, 0);
}

struct packet next_packet(void)
{
	static struct raw_frame frame;
	uint64_t started = now_ms();

	while (!cable_get(&frame))
		fixture_wait(&script.fixture, started);
	struct packet packet = frame_read(&frame, &script.device, &script.peer);

	packet.psn -= is_response(&packet) ? PEER_FIRST_PSN : DEVICE_FIRST_PSN;
	packet.psn &= PSN_MASK;
	return packet;
}

struct packet expect_packet(uint8_t opcode, uint32_t psn)
{
	struct packet packet = next_packet();

	if (packet.opcode != opcode || packet.psn != (psn & PSN_MASK))
		fail_msg("opcode %#x with PSN %u and syndrome %#x came in place of %#x with PSN %u",
			 packet.opcode, packet.psn, packet.syndrome, opcode, psn);
	return packet;
}

struct packet expect_acknowledge(uint8_t syndrome, uint32_t psn)
{
	struct packet packet = expect_packet(ACKNOWLEDGE, psn);

	assert_int_equal(packet.syndrome, syndrome);
	assert_int_equal(packet.length, 0);
	return packet;
}

void expect_silence(void)
{
	settle();
	if (cable_waiting() == 0)
		return;
	struct packet packet = next_packet();

	fail_msg("opcode %#x with PSN %u and syndrome %#x came in place of silence", packet.opcode,
		 packet.psn, packet.syndrome);
}

struct sluice_send script_request(enum sluice_opcode opcode, uint64_t id, uint32_t length)
{
	static struct sluice_sge sge;

	sge = end_sge(&script.end, 0, length);
	return (struct sluice_send){ .id = id,
				     .opcode = opcode,
				     .flags = SLUICE_SEND_SIGNALED,
				     .sges = &sge,
				     .sge_count = 1,
				     .remote_address = REMOTE_ADDRESS,
				     .rkey = REMOTE_KEY };
}

void post_request(enum sluice_opcode opcode, uint64_t id, uint32_t length)
{
	post_one(script.end.qp, script_request(opcode, id, length));
}

struct sluice_completion expect_status(uint64_t id, enum sluice_status status)
{
	return expect_completion(&script.fixture, script.end.cq, id, status);
}

void expect_nothing_completed(void)
{
	struct sluice_completion completion;

	settle();
	assert_int_equal(sluice_cq_poll(script.end.cq, &completion, 1), 0);
}

static uint64_t sum_movement(const char *name, size_t compared)
{
	struct sluice_counter now[COUNT_OF(script.counters)];
	uint64_t sum = 0;
	bool found = false;

	for (int i = read_counters(now) - 1; i >= 0; i--) {
		if (strncmp(now[i].name, name, compared) == 0) {
			sum += now[i].value - script.counters[i].value;
			found = true;
		}
	}
	assert_true(found);
	return sum;
}

uint64_t counted(const char *name)
{
	return sum_movement(name, strlen(name) + 1);
}

uint64_t counted_all(const char *prefix)
{
	return sum_movement(prefix, strlen(prefix));
}
