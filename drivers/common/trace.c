/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace.h"

#include "hw_cmd.h"
#include "hw_extension.h"
#include "log.h"

const char *hw_command_name(uint16_t opcode)
{
	switch (opcode) {
#define COMMAND(name, value) \
	case value: \
		return #name;
#include "opcodes.def"
#undef COMMAND
	case HW_CMD_EXTENSION_QUERY_COUNTERS:
		return "EXTENSION_QUERY_COUNTERS";
	case HW_CMD_EXTENSION_SET_RSS:
		return "EXTENSION_SET_RSS";
	case HW_CMD_EXTENSION_SET_MKEY_RIGHTS:
		return "EXTENSION_SET_MKEY_RIGHTS";
	default:
		return "UNKNOWN";
	}
}

static void trace_bytes(FILE *trace, const char *label, const uint8_t *bytes, size_t length)
{
	static const char digits[] = "0123456789abcdef";

	(void)fputs(label, trace);
	for (size_t i = 0; i < length; i++) {
		putc_unlocked(digits[bytes[i] >> 4], trace);
		putc_unlocked(digits[bytes[i] & 0xf], trace);
	}
}

void trace_command(FILE *trace, const void *in, size_t in_bytes, const void *out, size_t out_bytes)
{
	(void)fputs(hw_command_name(HW_GET(cmd_in, in, opcode)), trace);
	trace_bytes(trace, " in=", in, in_bytes);
	if (out != NULL) {
		trace_bytes(trace, " out=", out, out_bytes);
		(void)fprintf(trace, " status=0x%02x\n", (uint8_t)HW_GET(cmd_out, out, status));
	} else {
		(void)fputs(" out= status=none\n", trace);
	}
	(void)fflush(trace);
}

void trace_close(FILE *trace, const char *owner)
{
	if (trace == NULL)
		return;
	/* Each line is flushed, so closing has nothing left to fail on. */
	int failed = ferror(trace);

	if (fclose(trace) != 0 || failed)
		LOG_WARNING_LINE("the trace of %s is cut short: is its disk full?", owner);
}
