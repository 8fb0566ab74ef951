/* SPDX-License-Identifier: BSD-3-Clause */
#include "hca_register.h"

#include "hca_command.h"

#define HEADER_BYTES HW_SIZE(access_register_in)
#define MOST_BYTES (HEADER_BYTES + HW_SIZE(ppcnt_reg))

int hca_ask(struct hca_core *core, uint16_t opcode, void *in, size_t in_bytes, void *out,
	    size_t out_bytes)
{
	if (core->failed)
		return FAIL(ENODEV, "%s has failed: destroy its objects and close it", core->name);
	int error = hca_command_try(core, opcode, in, in_bytes, out, out_bytes);

	if (HW_GET(cmd_out, out, status) != HW_STATUS_OK)
		return 0;
	return error != 0 ? error : 1;
}

static int send_access(struct hca_core *core, enum hw_port_register id, uint16_t op_mod,
		       const uint8_t *data, size_t bytes, uint8_t out[MOST_BYTES])
{
	uint8_t in[MOST_BYTES] = { 0 };

	HW_SET(cmd_in, in, op_mod, op_mod);
	HW_SET(access_register_in, in, register_id, id);
	memcpy(in + HEADER_BYTES, data, bytes);
	return hca_ask(core, HW_CMD_ACCESS_REG, in, HEADER_BYTES + bytes, out,
		       HEADER_BYTES + bytes);
}

int hca_register_read(struct hca_core *core, enum hw_port_register id, uint8_t *data, size_t bytes)
{
	uint8_t out[MOST_BYTES];
	int result = send_access(core, id, HW_ACCESS_REG_READ, data, bytes, out);

	if (result > 0)
		memcpy(data, out + HEADER_BYTES, bytes);
	return result;
}

int hca_register_write(struct hca_core *core, enum hw_port_register id, const uint8_t *data,
		       size_t bytes, const char *what)
{
	uint8_t out[MOST_BYTES];
	int result = send_access(core, id, HW_ACCESS_REG_WRITE, data, bytes, out);

	if (result != 0)
		return RTE_MIN(result, 0);
	return FAIL(EIO,
		    "%s refused to set %s (register %#x: %s, syndrome %#x): check that this "
		    "function owns the port, and that the firmware's own DCBX is off",
		    core->name, what, id, hca_status_text(HW_GET(cmd_out, out, status)),
		    (uint32_t)HW_GET(cmd_out, out, syndrome));
}
