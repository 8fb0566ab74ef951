/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking for what a device lacks. The software HCA has everything, so bits are taken from it. */
#include "hca_verbs.h"
#include "topics.h"

#define WITHOUT(f, capability, call) \
	do { \
		(f)->device->attr.capabilities &= ~(capability); \
		int result = (call); \
\
		(f)->device->attr.capabilities |= (capability); \
		assert_refused(result, EOPNOTSUPP, #capability); \
	} while (0)

static int create_qp(struct fixture *f, struct sluice_qp_attr attr)
{
	struct sluice_qp *qp;

	attr.send_cq = f->a.cq;
	return sluice_qp_create(f->pd, &attr, &qp);
}

static int create_qp_of(struct fixture *f, enum sluice_transport transport)
{
	return create_qp(f, (struct sluice_qp_attr){ .transport = transport });
}

static void each_refusal_names_the_capability(void **state)
{
	struct fixture *f = *state;
	struct sluice_qp_attr blocking = { .transport = SLUICE_TRANSPORT_UD,
					   .flags = SLUICE_QP_BLOCK_MULTICAST_LOOPBACK };
	struct sluice_qp_attr with_keys = { .flags = SLUICE_QP_KEY_OPERATIONS };
	struct sluice_qp_attr inlining = { .inline_receive_bytes = 8 };
	struct sluice_xrcd *xrcd;
	struct sluice_srq *srq;
	struct sluice_mr *mr;
	struct sluice_mw *mw;

	WITHOUT(f, SLUICE_CAP_UC, create_qp_of(f, SLUICE_TRANSPORT_UC));
	WITHOUT(f, SLUICE_CAP_UD, create_qp_of(f, SLUICE_TRANSPORT_UD));
	WITHOUT(f, SLUICE_CAP_XRC, create_qp_of(f, SLUICE_TRANSPORT_XRC_INITIATOR));
	WITHOUT(f, SLUICE_CAP_XRC, sluice_xrcd_create(f->device, &xrcd));
	WITHOUT(f, SLUICE_CAP_DC, create_qp_of(f, SLUICE_TRANSPORT_DC_INITIATOR));
	WITHOUT(f, SLUICE_CAP_DC, create_qp_of(f, SLUICE_TRANSPORT_DC_TARGET));
	WITHOUT(f, SLUICE_CAP_SRQ, sluice_srq_create(f->pd, NULL, &srq));
	WITHOUT(f, SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK, create_qp(f, blocking));
	WITHOUT(f, SLUICE_CAP_INLINE_RECEIVE, create_qp(f, inlining));
	WITHOUT(f, SLUICE_CAP_FAST_REGISTRATION, create_qp(f, with_keys));
	WITHOUT(f, SLUICE_CAP_FAST_REGISTRATION, sluice_mr_create_fast(f->pd, 1, &mr));
	WITHOUT(f, SLUICE_CAP_WINDOWS, sluice_mw_create(f->pd, SLUICE_WINDOW_TYPE_1, &mw));
}

static void dc_atomics_need_their_own_capability(void **state)
{
	struct fixture *f = *state;

	end_destroy(&f->a);
	f->device->attr.capabilities &= ~SLUICE_CAP_DC_ATOMIC;
	end_create(f, &f->a, NULL,
		   &(struct sluice_qp_attr){ .transport = SLUICE_TRANSPORT_DC_INITIATOR });
	f->device->attr.capabilities |= SLUICE_CAP_DC_ATOMIC;
	assert_int_equal(sluice_post_send(f->a.qp,
					  &(struct sluice_send){ .opcode = SLUICE_OP_FETCH_ADD },
					  1),
			 -EOPNOTSUPP);
}

int test_lacking(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(each_refusal_names_the_capability),
		FIXTURE_TEST(dc_atomics_need_their_own_capability),
	};

	return FIXTURE_RUN("lacking", tests);
}
