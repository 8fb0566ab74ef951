/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands from a file or a pipe, in UTF-8 or UTF-16, with any system's line ends. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "../process.h"
#include "prompt.h"

#define LINE_BYTES 4096
#define MOST_NESTED_FILES 8
#define DOS_END_OF_FILE 0x1a
#define END (-1)
#define BROKEN (-2)

enum encoding { UNKNOWN, UTF_8, UTF_16_LITTLE, UTF_16_BIG };

struct reader {
	struct prompt *prompt;
	int file;
	enum encoding encoding;
	bool after_return;
};

/* A byte at a time, since a pipe's next command may depend on the answer to this one. */
static int next_byte(const struct reader *reader)
{
	uint8_t byte;

	while (!worker_tend(&reader->prompt->worker, reader->file, INFINITY)) {
		if (stop_signal != 0)
			return BROKEN;
	}
	ssize_t got = read(reader->file, &byte, 1);

	if (got < 0)
		note_failure("cannot read it: %s", strerror(errno));
	return got > 0 ? byte : got == 0 ? END : BROKEN;
}

static int next_unit(struct reader *reader)
{
	int first = next_byte(reader);

	if (reader->encoding == UNKNOWN)
		reader->encoding = first == 0xff   ? UTF_16_LITTLE
				   : first == 0xfe ? UTF_16_BIG
						   : UTF_8;
	if (first < 0 || reader->encoding == UTF_8)
		return first;
	int second = next_byte(reader);

	if (second < 0)
		return second;
	return reader->encoding == UTF_16_BIG ? first << 8 | second : second << 8 | first;
}

static size_t append(char *line, size_t length, int unit, enum encoding encoding)
{
	if (unit < 0x80 || encoding == UTF_8) {
		line[length++] = (char)unit;
		return length;
	}
	if (unit >= 0x800)
		line[length++] = (char)(0xe0 | unit >> 12);
	line[length++] = (char)(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3f) : 0xc0 | unit >> 6);
	line[length++] = (char)(0x80 | (unit & 0x3f));
	return length;
}

/* Gives 1 for a line, and 0 at the end. */
static int read_line(struct reader *reader, char line[LINE_BYTES])
{
	for (size_t length = 0; length + sizeof("\xef\xbb\xbf") <= LINE_BYTES;) {
		int unit = next_unit(reader);
		bool ends_last_line = unit == '\n' && reader->after_return;

		reader->after_return = unit == '\r';
		line[length] = '\0';
		if (unit == BROKEN)
			return -1;
		if (unit == 0)
			return fail("this is not text: save the commands as UTF-8");
		if (unit == END || unit == DOS_END_OF_FILE)
			return length > 0;
		if (ends_last_line)
			continue;
		if (unit == '\n' || unit == '\r')
			return 1;
		length = append(line, length, unit, reader->encoding);
	}
	return fail("the line is too long: about %d bytes fit", LINE_BYTES);
}

int script_read(struct prompt *prompt, int file, const char *name)
{
	struct reader reader = { .prompt = prompt, .file = file };
	const char *outer_file = prompt->file;
	unsigned int outer_line = prompt->line;
	char line[LINE_BYTES];
	int status = 1;

	prompt->file = name;
	prompt->line = 0;
	prompt->nested_files++;
	while (status > 0 && !prompt->quitting) {
		locate_failures(name, ++prompt->line);
		status = stop_signal == 0 ? read_line(&reader, line) : -1;
		if (status > 0 && command_run(prompt, line) != 0)
			status = -1;
	}
	prompt->nested_files--;
	prompt->file = outer_file;
	prompt->line = outer_line;
	locate_failures(outer_file, outer_line);
	return status < 0 ? -1 : 0;
}

int script_load(struct prompt *prompt, const char *path)
{
	if (prompt->nested_files == MOST_NESTED_FILES)
		return fail("files load each other %d deep: does %s load itself?",
			    MOST_NESTED_FILES, path);
	int file = open(path, O_RDONLY);

	if (file < 0)
		return fail("cannot read %s: %s", path, strerror(errno));
	int status = script_read(prompt, file, path);

	close(file);
	return status;
}
