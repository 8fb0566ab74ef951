/* SPDX-License-Identifier: BSD-3-Clause */
#include "site.h"

#include <unistd.h>

#define RECEIVES 16
#define SETTLING_ROUNDS 12
#define TAG_OFFSET 28

static void open_one(struct fixture *fixture, int link, int host, const char *more)
{
	char arguments[256];

	(void)snprintf(arguments, sizeof(arguments),
		       "memif=/tmp/sluice-qpg-%d-%d,role=%s,shares=%d,ip=192.0.2.%d,"
		       "ip=2001:db8::%d,mac=02:00:00:00:00:0%d,%s",
		       getpid(), link, host == 1 ? "server" : "client", SHARES, host, host, host,
		       more);
	fixture_open(fixture, arguments);
}

void site_open(struct site *site, const char *near_arguments, const char *far_arguments)
{
	static int links;

	open_one(&site->near, ++links, 1, near_arguments);
	open_one(&site->far, links, 2, far_arguments);
	assert_ok(sluice_device_await_link(site->near.device, 60000));
}

void site_close(struct site *site)
{
	fixture_close(&site->far);
	fixture_close(&site->near);
}

static int set_up(void **state, const char *profile)
{
	static struct site site;

	site_open(&site, profile, "profile=full");
	*state = &site;
	return 0;
}

int site_setup_full(void **state)
{
	return set_up(state, "profile=full");
}

int site_setup_connectx(void **state)
{
	return set_up(state, "profile=connectx");
}

int site_teardown(void **state)
{
	if (*state != NULL)
		site_close(*state);
	return 0;
}

/* Both devices advance only in this thread, so rounds count and time does not. */
void site_settle(const struct site *site)
{
	for (unsigned int turn = 0; turn < SETTLING_ROUNDS * SHARES; turn++) {
		sluice_device_progress(site->far.device, turn % SHARES);
		sluice_device_progress(site->near.device, turn % SHARES);
	}
}

void ud_create(struct fixture *fixture, struct end *end, uint32_t share, uint32_t flags)
{
	end_create(fixture, end, &(struct sluice_cq_attr){ .share = share },
		   &(struct sluice_qp_attr){
			   .transport = SLUICE_TRANSPORT_UD, .qkey = QKEY, .flags = flags });
	for (size_t i = 0; i < RECEIVES; i++)
		post_receive(end, i, (i + 1) * UD_STRIDE, UD_STRIDE);
}

struct sluice_ah *ah_to_device(const struct fixture *from, const struct fixture *to, int family)
{
	struct sluice_ah_attr attr = { .address_index = family };
	struct sluice_ah *ah;

	assert_ok(sluice_address_gid(to->device, family, &attr.gid));
	memcpy(attr.mac, to->attr.mac, sizeof(attr.mac));
	assert_ok(sluice_ah_create(from->pd, &attr, &ah));
	return ah;
}

struct sluice_gid gid_of(const char *text)
{
	struct sluice_gid gid;

	assert_ok(sluice_gid_parse(text, &gid));
	return gid;
}

struct sluice_ah *ah_to_group(const struct fixture *from, const char *group)
{
	struct sluice_ah_attr attr = { .gid = gid_of(group),
				       .address_index = strchr(group, ':') != NULL ? IPV6 : IPV4 };
	struct sluice_ah *ah;

	assert_ok(sluice_ah_create(from->pd, &attr, &ah));
	return ah;
}

void ud_send(const struct site *site, const struct end *from, struct sluice_send_datagram to,
	     uint32_t length)
{
	struct sluice_sge sge = end_sge(from, 0, length);

	post_one(from->qp, (struct sluice_send){ .id = UINT64_MAX,
						 .opcode = SLUICE_OP_SEND_IMM,
						 .flags = SLUICE_SEND_SIGNALED,
						 .imm = length,
						 .sges = &sge,
						 .sge_count = 1,
						 .datagram = to });
	expect_completion(&site->near, from->cq, UINT64_MAX, SLUICE_SUCCESS);
}

void flow_write(uint8_t *packet, struct flow_tag tag)
{
	uint16_t port = 40000 + tag.flow;
	const uint8_t headers[TAG_OFFSET] = {
		0x45, [3] = FLOW_BYTES, [9] = 17,    [12] = 198, 51,
		100,  1 + tag.flow % 7, 203,         0,          113,
		1,    port >> 8,        port & 0xff, 0,          53,
	};

	memcpy(packet, headers, sizeof(headers));
	memcpy(packet + TAG_OFFSET, &tag, sizeof(tag));
}

struct flow_tag flow_read(const struct sluice_qpg_datagram *datagram)
{
	uint8_t expected[FLOW_BYTES];
	struct flow_tag tag;

	assert_int_equal(datagram->length, FLOW_BYTES);
	memcpy(&tag, (const uint8_t *)datagram->payload + TAG_OFFSET, sizeof(tag));
	flow_write(expected, tag);
	assert_memory_equal(datagram->payload, expected, FLOW_BYTES);
	return tag;
}

void family_create(const struct site *site, struct family *family, struct sluice_qpg_attr attr)
{
	*family = (struct family){ .attr = attr };
	family->attr.qkey = QKEY;
	assert_ok(sluice_qpg_create(site->near.pd, &family->attr, &family->group));
	family->qpn = sluice_qp_number(sluice_qpg_parent(family->group));
	for (uint32_t i = 0; i < family->attr.rx_children; i++)
		assert_ok(sluice_qpg_rx_create(family->group,
					       &(struct sluice_qpg_rx_attr){ i, i % SHARES },
					       &family->rx[i]));
}

void family_destroy(struct family *family)
{
	assert_ok(sluice_qpg_stop(family->group));
	for (uint32_t i = 0; i < family->attr.rx_children; i++)
		assert_ok(sluice_qpg_rx_destroy(family->rx[i]));
	assert_ok(sluice_qpg_destroy(family->group));
}
