/* SPDX-License-Identifier: BSD-3-Clause */
/* The outcomes of commands, in words. */
#include <rte_common.h>

#include "hca.h"

struct meaning {
	uint8_t status;
	int error;
	const char *text;
};

static const struct meaning meanings[] = {
	{ HW_STATUS_OK, 0, "done" },
	{ HW_STATUS_INTERNAL, EIO, "internal error" },
	{ HW_STATUS_BAD_OPERATION, EOPNOTSUPP, "it does not have that operation" },
	{ HW_STATUS_BAD_PARAMETER, EINVAL, "a parameter is bad" },
	{ HW_STATUS_BAD_SYSTEM_STATE, EIO, "the device is in the wrong state" },
	{ HW_STATUS_BAD_RESOURCE, EINVAL, "there is no such object" },
	{ HW_STATUS_RESOURCE_BUSY, EBUSY, "the object is in use" },
	{ HW_STATUS_NOT_READY, EAGAIN, "it is not ready; try again" },
	{ HW_STATUS_LIMIT, ENOMEM, "that is over its limit; destroy some, or ask for less" },
	{ HW_STATUS_BAD_RESOURCE_STATE, EINVAL, "the object is in the wrong state" },
	{ HW_STATUS_BAD_INDEX, EINVAL, "an index is out of range" },
	{ HW_STATUS_NO_RESOURCES, ENOMEM, "it has run out of memory or objects; destroy some" },
	{ HW_STATUS_BAD_QP_STATE, EINVAL, "the QP is in another state; if ERROR, reset it" },
	{ HW_STATUS_BAD_PACKET, EINVAL, "the management packet is bad" },
	{ HW_STATUS_BAD_CQ_SIZE, EINVAL, "the CQ holds more entries than that" },
	{ HW_STATUS_BAD_INPUT_LENGTH, EIO, "the input has the wrong length" },
	{ HW_STATUS_BAD_OUTPUT_LENGTH, EIO, "the output has the wrong length" },
};

static const struct meaning *meaning_of(uint8_t status)
{
	static const struct meaning unknown = { 0, EIO, "unknown status" };

	for (size_t i = 0; i < RTE_DIM(meanings); i++) {
		if (meanings[i].status == status)
			return &meanings[i];
	}
	return &unknown;
}

const char *hca_status_text(uint8_t status)
{
	return meaning_of(status)->text;
}

int hca_status_errno(uint8_t status)
{
	return meaning_of(status)->error;
}

const char *hca_delivery_text(uint8_t delivery)
{
	static const char *const texts[] = {
		[HW_DELIVERY_SIGNATURE] = "bad signature",
		[HW_DELIVERY_TOKEN] = "bad token",
		[HW_DELIVERY_BLOCK_NUMBER] = "bad mailbox number",
		[HW_DELIVERY_OUT_POINTER] = "bad output mailbox address",
		[HW_DELIVERY_IN_POINTER] = "bad input mailbox address",
		[HW_DELIVERY_FIRMWARE] = "firmware error",
		[HW_DELIVERY_IN_LENGTH] = "bad input length",
		[HW_DELIVERY_OUT_LENGTH] = "bad output length",
		[HW_DELIVERY_RESERVED_SET] = "a reserved field is set",
		[HW_DELIVERY_BAD_TYPE] = "bad entry type",
	};

	return delivery < RTE_DIM(texts) && texts[delivery] != NULL ? texts[delivery]
								    : "unknown delivery status";
}
