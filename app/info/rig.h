/* SPDX-License-Identifier: BSD-3-Clause */
/* Two connected QPs of one device, and a buffer for each: what a self-test works on. */
#ifndef INFO_RIG_H
#define INFO_RIG_H

#include <stdbool.h>

#include <sluice.h>

#define RIG_BYTES 65536
#define RIG_INLINE_BYTES 60
#define RIG_SGES 2

struct rig_end {
	struct sluice_cq *cq;
	struct sluice_qp *qp;
	struct sluice_mr *mr;
	uint8_t *bytes;
};

/* The two buffers start with different data in every byte. */
struct rig {
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct rig_end requester, responder;
	char failure[512];
	bool skipped; /* the failure is the machine's, and says nothing of the device */
};

/* Each returns false once it has written the reason to failure. */
bool rig_open(struct rig *rig, struct sluice_device *device, unsigned int address_index);
bool rig_fail(struct rig *rig, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Posts the request, signaled. Without buffers of its own it takes the first bytes of both ends'.
 */
bool rig_post(struct rig *rig, struct sluice_send request, uint32_t bytes);
bool rig_post_receive(struct rig *rig);
bool rig_complete(struct rig *rig, struct rig_end *end, enum sluice_status status,
		  struct sluice_completion *completion);
/* Gives the device time to work, and false when the deadline has passed. Start with *waited at 0.
 */
bool rig_wait(struct rig *rig, unsigned int *waited);
/* Checks that an end's buffer starts with the other's first bytes, and that the rest is untouched.
 */
bool rig_expect_copy(struct rig *rig, const struct rig_end *end, uint32_t bytes);
void rig_close(struct rig *rig);

#endif
