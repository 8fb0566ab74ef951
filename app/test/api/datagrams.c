/* SPDX-License-Identifier: BSD-3-Clause */
/* UD, address handles, and what an address carries. */
#include "topics.h"

#define QKEY 0x1234

static void make_ends(struct fixture *f, uint32_t flags_of_b)
{
	struct sluice_cq_attr cq_attr = { .fields = SLUICE_CQ_FIELD_SOURCE_QPN };
	struct sluice_qp_attr attr = {
		.transport = SLUICE_TRANSPORT_UD, .qkey = QKEY, .send_depth = 5, .inline_bytes = 100
	};

	fixture_needs(f, SLUICE_CAP_UD);
	end_destroy(&f->a);
	end_destroy(&f->b);
	end_create(f, &f->a, &cq_attr, &attr);
	attr.flags = flags_of_b;
	attr.qkey = flags_of_b == SLUICE_QP_GSI ? 0 : QKEY;
	end_create(f, &f->b, &cq_attr, &attr);
}

static struct sluice_ah_attr toward(const struct fixture *f, unsigned int from, unsigned int to)
{
	struct sluice_ah_attr attr = { .address_index = from };

	assert_ok(sluice_address_gid(f->device, to, &attr.gid));
	memcpy(attr.mac, f->attr.mac, sizeof(attr.mac));
	return attr;
}

static struct sluice_ah *make_ah(const struct fixture *f, struct sluice_ah_attr attr)
{
	struct sluice_ah *ah;

	assert_ok(sluice_ah_create(f->pd, &attr, &ah));
	return ah;
}

static struct sluice_send datagram(const struct fixture *f, const struct sluice_ah *ah,
				   const struct sluice_sge *sge, uint32_t qkey)
{
	struct sluice_send request = fixture_request(f, SLUICE_OP_SEND, 1, sge);

	request.datagram = (struct sluice_send_datagram){ ah, sluice_qp_number(f->b.qp), qkey };
	return request;
}

static void exchange(struct fixture *f, const char *source, const char *destination,
		     uint32_t family)
{
	int from = sluice_address_add(f->device, source);
	int to = sluice_address_add(f->device, destination);
	struct sluice_ah_attr attr = toward(f, from, to);
	struct sluice_sge sge = end_sge(&f->a, 0, f->attr.mtu);
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_grh grh;

	attr.traffic_class = 0x68;
	attr.hop_limit = 9;
	struct sluice_ah *ah = make_ah(f, attr);
	struct sluice_send request = datagram(f, ah, &sge, QKEY);

	assert_refused(sluice_address_remove(f->device, from), EBUSY, "address handles");
	request.opcode = SLUICE_OP_SEND_IMM;
	request.imm = 77;
	fill_pattern(f->a.memory, sge.length, family);
	post_receive(&f->b, 2, 0, SLUICE_GRH_BYTES + sge.length);
	post_one(f->a.qp, request);
	assert_ok(sluice_ah_destroy(ah));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	struct sluice_completion got = expect_completion(f, f->b.cq, 2, SLUICE_SUCCESS);

	assert_int_equal(got.length, SLUICE_GRH_BYTES + sge.length);
	assert_int_equal(got.flags, SLUICE_COMPLETION_GRH | SLUICE_COMPLETION_IMM | family);
	assert_int_equal(got.imm, 77);
	assert_int_equal(got.source_qpn, sluice_qp_number(f->a.qp));
	assert_memory_equal(f->b.memory + SLUICE_GRH_BYTES, f->a.memory, sge.length);
	assert_ok(sluice_grh_parse(f->b.memory, got.flags, &grh));
	assert_string_equal(sluice_gid_format(&grh.source, text), source);
	assert_string_equal(sluice_gid_format(&grh.destination, text), destination);
	assert_int_equal(grh.traffic_class, 0x68);
	assert_int_equal(grh.hop_limit, 9);
	assert_ok(sluice_address_remove(f->device, from));
	assert_ok(sluice_address_remove(f->device, to));
}

static void a_datagram_tells_where_it_came_from(void **state)
{
	make_ends(*state, 0);
	exchange(*state, "198.51.100.1", "198.51.100.2", SLUICE_COMPLETION_IPV4);
	exchange(*state, "2001:db8:7::1", "2001:db8:7::2", 0);
}

static void inline_datagrams_wrap_and_extended_polling_reads_them(void **state)
{
	struct fixture *f = *state;

	make_ends(f, 0);
	struct sluice_ah *ah = make_ah(f, toward(f, 0, 0));

	for (uint32_t length = 0; length <= 100; length++) {
		struct sluice_sge sge = end_sge(&f->a, 0, length);
		struct sluice_send request = datagram(f, ah, &sge, QKEY);

		request.flags |= SLUICE_SEND_INLINE;
		fill_pattern(f->a.memory, length, length);
		post_receive(&f->b, length, 0, 200);
		post_one(f->a.qp, request);
		expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
		for (uint64_t started = now_ms(); sluice_cq_start(f->b.cq) == 0;)
			fixture_wait(f, started);
		assert_int_equal(sluice_cq_read_id(f->b.cq), length);
		assert_int_equal(sluice_cq_read_source_qpn(f->b.cq), sluice_qp_number(f->a.qp));
		assert_true(sluice_cq_read_flags(f->b.cq) & SLUICE_COMPLETION_GRH);
		sluice_cq_end(f->b.cq);
		assert_memory_equal(f->b.memory + SLUICE_GRH_BYTES, f->a.memory, length);
	}
	assert_ok(sluice_ah_destroy(ah));
}

static void only_the_right_qkey_is_taken(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_QKEY, .qkey = 5 };

	make_ends(f, 0);
	struct sluice_ah *ah = make_ah(f, toward(f, 0, 0));
	struct sluice_sge sge = end_sge(&f->a, 0, 8);

	post_receive(&f->b, 2, 0, 100);
	post_one(f->a.qp, datagram(f, ah, &sge, 5));
	expect_completion(f, f->a.cq, 1, SLUICE_SUCCESS);
	expect_no_completion(f, f->b.cq);
	assert_ok(sluice_qp_modify(f->b.qp, SLUICE_QP_RTS, &params));
	post_one(f->a.qp, datagram(f, ah, &sge, 5));
	expect_completion(f, f->b.cq, 2, SLUICE_SUCCESS);
	/* The top bit asks for the sender's own. */
	assert_ok(sluice_qp_modify(f->a.qp, SLUICE_QP_RESET, NULL));
	assert_ok(sluice_qp_connect(f->a.qp, NULL, &params));
	post_receive(&f->b, 3, 0, 100);
	post_one(f->a.qp, datagram(f, ah, &sge, 1u << 31));
	expect_completion(f, f->b.cq, 3, SLUICE_SUCCESS);
	assert_ok(sluice_ah_destroy(ah));
}

static void the_port_has_one_qp_1(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp *second;

	make_ends(f, SLUICE_QP_GSI);
	struct sluice_qp_attr attr = { .send_cq = f->a.cq,
				       .transport = SLUICE_TRANSPORT_UD,
				       .flags = SLUICE_QP_GSI };
	struct sluice_ah *ah = make_ah(f, toward(f, 0, 0));
	struct sluice_sge sge = end_sge(&f->b, 1024, 256);

	assert_int_equal(sluice_qp_number(f->b.qp), SLUICE_GSI_QPN);
	assert_refused(sluice_qp_create(f->pd, &attr, &second), EBUSY, "QP 1");
	post_receive(&f->b, 2, 0, 512);
	struct sluice_send request = datagram(f, ah, &sge, SLUICE_GSI_QKEY);

	request.flags = 0;
	post_one(f->b.qp, request);
	assert_int_equal(expect_completion(f, f->b.cq, 2, SLUICE_SUCCESS).source_qpn,
			 SLUICE_GSI_QPN);
	assert_ok(sluice_ah_destroy(ah));
	end_destroy(&f->b);
	assert_ok(sluice_qp_create(f->pd, &attr, &second));
	assert_ok(sluice_qp_destroy(second));
}

static void what_ud_cannot_do_is_refused(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_params params = { .mask = SLUICE_QP_PARAM_QKEY };
	struct sluice_ah_attr attr = toward(f, 0, 0);
	struct sluice_ah *ah;
	struct sluice_pd *pd;

	assert_refused(sluice_qp_modify(f->a.qp, SLUICE_QP_RTS, &params), EINVAL, "transport");
	make_ends(f, 0);
	assert_ok(sluice_pd_create(f->device, &pd));
	assert_ok(sluice_ah_create(pd, &attr, &ah));
	assert_refused(sluice_pd_destroy(pd), EBUSY, "1 other");
	struct sluice_sge sge = end_sge(&f->a, 0, f->attr.mtu + 1);
	struct sluice_send request = datagram(f, ah, &sge, QKEY);

	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EXDEV);
	assert_ok(sluice_ah_destroy(ah));
	assert_ok(sluice_pd_destroy(pd));
	request.datagram.ah = NULL;
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EINVAL);
	request.datagram.ah = ah = make_ah(f, attr);
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EMSGSIZE);
	request.opcode = SLUICE_OP_WRITE;
	assert_int_equal(sluice_post_send(f->a.qp, &request, 1), -EOPNOTSUPP);
	assert_ok(sluice_ah_destroy(ah));
	attr.address_index = 99;
	assert_refused(sluice_ah_create(f->pd, &attr, &ah), EINVAL, "no address at index 99");
	assert_refused(sluice_ah_create(f->pd, &(struct sluice_ah_attr){ 0 }, &ah), EINVAL,
		       "unicast");
}

static void an_address_keeps_its_prefix_vlan_and_gateway(void **state)
{
	static const struct {
		uint8_t prefix;
		uint16_t vlan;
		const char *gateway;
	} expected[] = {
		{ 25, 7, "192.0.2.126" },
		{ 25, 9, "192.0.2.254" },
		{ 32, 0, "192.0.2.254" },
		{ 64, 7, NULL },
	};
	char text[SLUICE_GID_TEXT_BYTES];
	struct sluice_address_attr attr;
	struct sluice_device *device;
	struct fixture f;

	(void)state;
	fixture_needs_inproc_device();
	fixture_open(&f, "ip=192.0.2.1/25,ip=192.0.2.129/25@9,ip=198.51.100.1@0,vlan=7,"
			 "gateway=192.0.2.254,gateway=192.0.2.126");
	assert_int_equal(sluice_address_add(f.device, "2001:db8::1/64"), 3);
	for (size_t i = 0; i < COUNT_OF(expected); i++) {
		assert_ok(sluice_address_query(f.device, i, &attr));
		assert_int_equal(attr.prefix, expected[i].prefix);
		assert_int_equal(attr.vlan, expected[i].vlan);
		assert_int_equal(attr.has_gateway, expected[i].gateway != NULL);
		if (expected[i].gateway != NULL)
			assert_string_equal(sluice_gid_format(&attr.gateway, text),
					    expected[i].gateway);
	}
	assert_int_equal(sluice_address_query(f.device, 4, &attr), -ENOENT);
	assert_refused(sluice_address_add(f.device, "192.0.2.9@4095"), EINVAL, "VLAN");
	assert_refused(sluice_address_add(f.device, "192.0.2.9@5/24"), EINVAL, "VLAN");
	fixture_pair(&f, NULL, NULL, NULL);
	post_one(f.a.qp,
		 (struct sluice_send){ .opcode = SLUICE_OP_WRITE, .flags = SLUICE_SEND_SIGNALED });
	expect_completion(&f, f.a.cq, 0, SLUICE_SUCCESS);
	fixture_close(&f);
	assert_refused(sluice_device_open("soft,gateway=192.0.2.1/24", &device), EINVAL,
		       "gateway=");
	assert_refused(sluice_device_open("soft,vlan=4095", &device), EINVAL, "vlan");
}

int test_datagrams(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(a_datagram_tells_where_it_came_from),
		FIXTURE_TEST(inline_datagrams_wrap_and_extended_polling_reads_them),
		FIXTURE_TEST(only_the_right_qkey_is_taken),
		FIXTURE_TEST(the_port_has_one_qp_1),
		FIXTURE_TEST(what_ud_cannot_do_is_refused),
		FIXTURE_TEST(an_address_keeps_its_prefix_vlan_and_gateway),
	};

	return FIXTURE_RUN("datagrams", tests);
}
