/* SPDX-License-Identifier: BSD-3-Clause */
/* Two connected QPs of one device, and a buffer for each: what a self-test works on. */
#ifndef INFO_RIG_H
#define INFO_RIG_H

#include <stdbool.h>

#include <sluice.h>

#define RIG_BYTES 65536
#define RIG_INLINE_BYTES 60
#define RIG_NO_BUFFER UINT32_MAX /* in place of the bytes of a request */
#define RIG_NARROW_CQE_BYTES 32  /* the inline receive that needs no wide CQ */
#define RIG_SGES 2
#define RIG_WAIT_MS 10000
#define RIG_QKEY 0x5e1f
#define RIG_DC_KEY UINT64_C(0x5e1f7e575e1f7e57)

struct rig_end {
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_mr *mr;
	uint8_t *bytes;
};

/* The two buffers start with different data in every byte. */
struct rig {
	struct sluice_device *device;
	unsigned int address_index;
	struct sluice_pd *pd;
	struct sluice_srq *srq;
	struct sluice_xrcd *xrcd;
	struct sluice_ah *dc_peer;
	struct rig_end requester, responder;
	char failure[512];
	bool skipped; /* the failure is no fault of the device's */
};

/* How the two ends differ from plain RC. */
struct rig_shape {
	uint32_t transport;
	uint32_t flags;       /* enum sluice_qp_flag */
	bool shares_receives; /* the responder's come from an SRQ */
	uint32_t inline_receive_bytes;
	bool is_bare; /* there are no ends at all */
};

/* Each returns false once it has written the reason to failure. */
bool rig_open(struct rig *rig, struct sluice_device *device, unsigned int address_index,
	      const struct rig_shape *shape);
/* Names the responder, a DC target, in the requests that follow. */
bool rig_aim(struct rig *rig, uint64_t key);
/* Takes the result of a control call. */
bool rig_called(struct rig *rig, int error);
bool rig_fail(struct rig *rig, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool rig_skip(struct rig *rig, const char *reason);
/*
 * Posts the request, signaled. Without buffers of its own it takes the first bytes of both ends'.
 */
bool rig_post(struct rig *rig, struct sluice_send request, uint32_t bytes);
bool rig_post_receive(struct rig *rig);
bool rig_complete(struct rig *rig, struct rig_end *end, enum sluice_status status,
		  struct sluice_completion *completion);
bool rig_event(struct rig *rig, enum sluice_event_type type, struct sluice_event *event);
/*
 * Gives the device time to work, and false when the deadline has passed. Start with *waited at 0.
 */
bool rig_wait(struct rig *rig, unsigned int *waited);
/*
 * Checks that an end's buffer starts with the other's first bytes, and that the rest is untouched.
 */
bool rig_expect_copy(struct rig *rig, const struct rig_end *end, uint32_t bytes);
/* What an end's buffer holds at first. */
uint8_t rig_first_byte(bool requester, uint32_t offset);
void rig_close(struct rig *rig);

#endif
