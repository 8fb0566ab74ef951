/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reading the report of the self-test as a profile. Three kinds of line matter, wherever they
 * stand, and all others are for people:
 *
 *     model ConnectX-5
 *     firmware 16.35.1012
 *     QUERY_HCA_CAP in=HEX out=HEX status=0x00
 */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "hw_cmd.h"
#include "hw_models.h"
#include "log.h"
#include "profile.h"

/* A report has about 1 MiB, and grows with each failure by the pages that a card asks for. */
#define MOST_REPORT_MIB 256
#define MOST_PAGES (1u << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* A reply to a mail puts the last of these before each line. */
#define BLANKS " \t>"
#define MAKE_ONE "give the file that \"sluice-info --device ADDRESS --selftest\" writes"

/* As much of a command's input or output as is ever looked at, padded with zeros. */
struct message {
	size_t length;
	uint8_t bytes[HW_SIZE(query_hca_cap_out)];
};

struct reading {
	const char *path;
	uint32_t line;
	const struct hw_model *model;
	uint16_t firmware[3];
	int64_t pages_wanted[HW_PAGES_INIT + 1]; /* or -1, like the next */
	int min_inline_mode;
	struct cap_page {
		bool is_known, is_maximum;
		uint8_t bytes[SOFT_CAP_PAGE_BYTES];
	} caps[SOFT_CAP_PAGES];
	struct soft_refusals kinds; /* all that were sent. The status is 0 once one was taken. */
	struct message in, out;
};

#define BAD_LINE(reading, format, ...) \
	FAIL(EINVAL, "profile=%s, line %u: " format, (reading)->path, (reading)->line, \
	     ##__VA_ARGS__)

static struct soft_command_kind kind_of(const uint8_t *in, size_t length)
{
	uint8_t head[HW_SIZE(create_qp_in)] = { 0 };

	memcpy(head, in, RTE_MIN(length, sizeof(head)));
	struct soft_command_kind kind = { HW_GET(cmd_in, head, opcode),
					  HW_GET(cmd_in, head, op_mod), 0 };

	switch (kind.opcode) {
	case HW_CMD_ACCESS_REG:
		kind.subject = HW_GET(access_register_in, head, register_id);
		break;
	case HW_CMD_CREATE_QP:
	case HW_CMD_RST2INIT_QP:
	case HW_CMD_INIT2RTR_QP:
	case HW_CMD_RTR2RTS_QP:
		/* All four have the context in the same place. */
		kind.subject = HW_GET(qpc, HW_AT(create_qp_in, head, qpc), st);
		break;
	case HW_CMD_CREATE_MKEY:
		kind.subject =
			HW_GET(mkc, HW_AT(create_mkey_in, head, memory_key_mkey_entry),
			       access_mode_1_0)
				<< 1 |
			HW_GET(mkc, HW_AT(create_mkey_in, head, memory_key_mkey_entry), free);
		break;
	case HW_CMD_MODIFY_NIC_VPORT_CONTEXT:
		kind.subject = HW_GET(modify_nic_vport_context_in, head, field_select);
		break;
	default:
		break;
	}
	return kind;
}

/* Returns the count if there is none. */
static uint32_t index_of(const struct soft_refusals *list, struct soft_command_kind kind)
{
	uint32_t i = 0;

	while (i < list->count && memcmp(&list->each[i].kind, &kind, sizeof(kind)) != 0)
		i++;
	return i;
}

const struct soft_refusal *soft_find_refusal(const struct soft_refusals *refusals,
					     const uint8_t *in, size_t length)
{
	uint32_t i = refusals->count != 0 ? index_of(refusals, kind_of(in, length)) : 0;

	return i < refusals->count ? &refusals->each[i] : NULL;
}

static int note_status(struct reading *reading, uint8_t status)
{
	struct soft_command_kind kind = kind_of(reading->in.bytes, sizeof(reading->in.bytes));
	struct soft_refusals *kinds = &reading->kinds;
	uint32_t i = index_of(kinds, kind);

	if (i == RTE_DIM(kinds->each))
		return BAD_LINE(reading, "the self-test never sends %u kinds of command: " MAKE_ONE,
				i + 1);
	if (i == kinds->count)
		kinds->each[kinds->count++] =
			(struct soft_refusal){ kind, HW_GET(cmd_out, reading->out.bytes, syndrome),
					       reading->line, status };
	else if (status == HW_STATUS_OK)
		kinds->each[i].status = status;
	return 0;
}

/* The most that a card can do counts, and what it does now only if that was not asked. */
static int note_capabilities(struct reading *reading, uint16_t modifier)
{
	bool is_maximum = (modifier & HW_CAP_CURRENT) == 0;

	if (reading->out.length != sizeof(reading->out.bytes))
		return BAD_LINE(reading,
				"a page of capabilities has %zu bytes, not %zu: ask for the report "
				"as it was written",
				reading->out.length, sizeof(reading->out.bytes));
	if (modifier >> 1 >= SOFT_CAP_PAGES)
		return 0;
	struct cap_page *page = &reading->caps[modifier >> 1];

	if (page->is_maximum)
		return 0;
	page->is_known = true;
	page->is_maximum = is_maximum;
	memcpy(page->bytes, HW_AT(query_hca_cap_out, reading->out.bytes, capability),
	       sizeof(page->bytes));
	return 0;
}

static int note_answer(struct reading *reading)
{
	uint16_t opcode = HW_GET(cmd_in, reading->in.bytes, opcode);
	uint16_t modifier = HW_GET(cmd_in, reading->in.bytes, op_mod);
	const uint8_t *out = reading->out.bytes;

	if (opcode == HW_CMD_QUERY_HCA_CAP)
		return note_capabilities(reading, modifier);
	if (opcode == HW_CMD_QUERY_NIC_VPORT_CONTEXT)
		reading->min_inline_mode =
			HW_GET(nic_vport_context,
			       HW_AT(query_nic_vport_context_out, out, nic_vport_context),
			       min_wqe_inline_mode);
	if (opcode != HW_CMD_QUERY_PAGES ||
	    (modifier != HW_PAGES_BOOT && modifier != HW_PAGES_INIT))
		return 0;
	uint32_t pages = HW_GET(query_pages_out, out, num_pages);

	if (pages > MOST_PAGES)
		return BAD_LINE(
			reading,
			"the card wants %u pages, and a profile can want %u: delete the line",
			pages, MOST_PAGES);
	reading->pages_wanted[modifier] = pages;
	return 0;
}

static uint8_t value_of_digit(char digit)
{
	return isdigit((unsigned char)digit) ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* False unless the word is the label and then pairs of hexadecimal digits. */
static bool decode(const char *word, const char *label, struct message *message)
{
	if (word == NULL || strncmp(word, label, strlen(label)) != 0)
		return false;
	const char *digits = word + strlen(label);
	size_t count = strspn(digits, "0123456789abcdefABCDEF");

	memset(message, 0, sizeof(*message));
	message->length = count / 2;
	for (size_t i = 0; i < message->length && i < sizeof(message->bytes); i++)
		message->bytes[i] =
			value_of_digit(digits[2 * i]) << 4 | value_of_digit(digits[2 * i + 1]);
	return digits[count] == '\0' && count % 2 == 0;
}

/* What follows the command's name. */
static int read_command(struct reading *reading, char *rest)
{
	char *position = NULL;
	const char *in = strtok_r(rest, BLANKS, &position);
	const char *out = strtok_r(NULL, BLANKS, &position);
	const char *answer = strtok_r(NULL, BLANKS, &position);
	bool is_whole = answer != NULL && strtok_r(NULL, BLANKS, &position) == NULL &&
			decode(in, "in=", &reading->in) && decode(out, "out=", &reading->out);
	struct message status;

	if (is_whole && strcmp(answer, "status=none") == 0)
		return 0;
	if (!is_whole || !decode(answer, "status=0x", &status) || status.length != 1 ||
	    reading->in.length < HW_SIZE(cmd_in) || reading->out.length < HW_SIZE(cmd_out))
		return BAD_LINE(
			reading,
			"a command is cut short, wrapped or changed. Each is one line, \"NAME "
			"in=HEX out=HEX "
			"status=0xNN\": ask for the report as an attachment, or delete the line");
	int error = note_status(reading, status.bytes[0]);

	return error == 0 && status.bytes[0] == HW_STATUS_OK ? note_answer(reading) : error;
}

static int read_model(struct reading *reading, const char *name)
{
	const struct hw_model *model = hw_model_named(name);

	if (model == NULL)
		return BAD_LINE(
			reading,
			"\"%.40s\" is no card that Sluice knows: make the report on a card, or "
			"write a model such as \"ConnectX-5\" or \"ConnectX-5 VF\" in each such "
			"line",
			name);
	if (reading->model != NULL && reading->model != model)
		return BAD_LINE(
			reading,
			"it names a %s after a %s: keep each card's report in a file of its own",
			model->name, reading->model->name);
	reading->model = model;
	return 0;
}

static int read_firmware(struct reading *reading, const char *version)
{
	const char *at = version;

	for (size_t i = 0; i < RTE_DIM(reading->firmware); i++) {
		char *end;
		unsigned long number = strtoul(at, &end, 10);

		if (!isdigit((unsigned char)*at) || number > UINT16_MAX ||
		    *end != (i + 1 < RTE_DIM(reading->firmware) ? '.' : '\0'))
			return BAD_LINE(reading,
					"\"%.40s\" is no firmware version: write one as 16.35.1012",
					version);
		reading->firmware[i] = number;
		at = end + 1;
	}
	return 0;
}

static int read_line(struct reading *reading, char *line)
{
	for (size_t length = strlen(line); length > 0 && isspace((unsigned char)line[length - 1]);)
		line[--length] = '\0';
	char *first = line + strspn(line, BLANKS);
	size_t length = strcspn(first, BLANKS);
	char *rest = first + length + strspn(first + length, BLANKS);

	/* The first of these has lost its name to a line break. */
	if (strncmp(first, "in=", strlen("in=")) == 0 || strncmp(rest, "in=", strlen("in=")) == 0)
		return read_command(reading, rest);
	first[length] = '\0';
	if (strcmp(first, "model") == 0)
		return read_model(reading, rest);
	return strcmp(first, "firmware") == 0 ? read_firmware(reading, rest) : 0;
}

static int read_lines(struct reading *reading, char *text)
{
	int error = 0;

	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	while (error == 0 && *text != '\0') {
		char *line = text;
		char *end = line + strcspn(line, "\r\n");

		text = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';
		reading->line++;
		error = read_line(reading, line);
	}
	return error;
}

/* The caller frees *text, also after a failure. */
static int read_text(const char *path, int fd, char **text)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_size > MOST_REPORT_MIB << 20)
		return FAIL(EINVAL, "profile=%s is not a file of at most %d MiB: " MAKE_ONE, path,
			    MOST_REPORT_MIB);
	*text = malloc(status.st_size + 1);
	if (*text == NULL)
		return FAIL(ENOMEM, "no memory to read profile=%s", path);
	ssize_t length = read(fd, *text, status.st_size);

	if (length < 0)
		return FAIL(EIO, "cannot read profile=%s: %s", path, strerror(errno));
	(*text)[length] = '\0';
	if (strlen(*text) != (size_t)length)
		return FAIL(EINVAL,
			    "profile=%s is not plain text: unpack it or, if it is UTF-16, save it "
			    "as UTF-8",
			    path);
	return 0;
}

static int make_profile(const struct reading *reading, struct soft_profile *profile)
{
	if (!reading->caps[HW_CAP_GENERAL].is_known)
		return FAIL(EINVAL,
			    "profile=%s has no answer to QUERY_HCA_CAP: " MAKE_ONE
			    ", and first mend any obstacle that its line \"open\" names",
			    reading->path);
	if (reading->model == NULL)
		return FAIL(EINVAL,
			    "profile=%s does not say what card it is of: add a line such as "
			    "\"model ConnectX-5\"",
			    reading->path);
	soft_profile_begin(profile, reading->model->device_id);
	for (unsigned int page = 0; page < SOFT_CAP_PAGES; page++) {
		if (reading->caps[page].is_known)
			soft_profile_take_page(profile, page, reading->caps[page].bytes,
					       SOFT_CAP_PAGE_BYTES);
	}
	if (reading->firmware[0] != 0)
		memcpy(profile->firmware, reading->firmware, sizeof(profile->firmware));
	if (reading->min_inline_mode >= 0)
		profile->min_inline_mode = reading->min_inline_mode;
	if (reading->pages_wanted[HW_PAGES_BOOT] >= 0)
		profile->boot_pages = reading->pages_wanted[HW_PAGES_BOOT];
	if (reading->pages_wanted[HW_PAGES_INIT] >= 0)
		profile->init_pages = reading->pages_wanted[HW_PAGES_INIT];
	for (uint32_t i = 0; i < reading->kinds.count; i++) {
		if (reading->kinds.each[i].status != HW_STATUS_OK)
			profile->refusals.each[profile->refusals.count++] = reading->kinds.each[i];
	}
	return 0;
}

int soft_profile_load(const char *path, struct soft_profile *profile)
{
	/* Opening a named pipe must not wait for a writer. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int error = errno;
	char *text = NULL;

	if (fd < 0)
		return FAIL(error, "cannot open profile=%s (%s): " MAKE_ONE, path, strerror(error));
	error = read_text(path, fd, &text);
	close(fd);
	struct reading *reading = error == 0 ? calloc(1, sizeof(*reading)) : NULL;

	if (reading == NULL) {
		free(text);
		return error != 0 ? error : FAIL(ENOMEM, "no memory to read profile=%s", path);
	}
	reading->path = path;
	reading->min_inline_mode = -1;
	reading->pages_wanted[HW_PAGES_BOOT] = reading->pages_wanted[HW_PAGES_INIT] = -1;
	error = read_lines(reading, text);
	if (error == 0)
		error = make_profile(reading, profile);
	free(reading);
	free(text);
	return error;
}
