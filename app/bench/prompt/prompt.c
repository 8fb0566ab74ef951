/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt on a terminal, by the line editor of DPDK's cmdline library. */
#include "prompt.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include <cmdline_rdline.h>
#include <rte_common.h>

#include "../process.h"

#define PROMPT "sluice> "
#define CTRL_C '\003'
#define LINE_BYTES 1024

static int write_letter(struct rdline *editor __rte_unused, char letter)
{
	return putchar(letter);
}

/* The editor insists on this callback, but a command is better run once it has returned. */
static void ignore_line(struct rdline *editor __rte_unused, const char *line __rte_unused,
			unsigned int size __rte_unused)
{
}

static void run_line(struct prompt *prompt, struct rdline *editor)
{
	const char *last = rdline_get_history_item(editor, 0);
	char line[LINE_BYTES];

	(void)snprintf(line, sizeof(line), "%s", rdline_get_buffer(editor));
	line[strcspn(line, "\n")] = '\0';
	if (line[0] != '\0' && (last == NULL || strcmp(last, line) != 0))
		rdline_add_history(editor, line);
	(void)fflush(stdout);
	prompt->worker.line_in_use = false;
	(void)command_run(prompt, line);
	if (stop_signal == SIGINT)
		stop_signal = 0;
	if (!prompt->quitting)
		rdline_newline(editor, PROMPT);
}

static void take_key(struct prompt *prompt, struct rdline *editor)
{
	char key;
	int outcome =
		read(STDIN_FILENO, &key, 1) == 1 ? rdline_char_in(editor, key) : RDLINE_RES_EOF;

	if (outcome == RDLINE_RES_VALIDATED) {
		run_line(prompt, editor);
	} else if (outcome == RDLINE_RES_EOF) {
		putchar('\n');
		prompt->worker.line_in_use = false;
		prompt->quitting = true;
	}
}

static void edit_lines(struct prompt *prompt, struct rdline *editor)
{
	struct worker *worker = &prompt->worker;

	puts("\"help\" lists the commands, and Tab completes them.");
	rdline_newline(editor, PROMPT);
	while (!prompt->quitting && (stop_signal == 0 || stop_signal == SIGINT)) {
		if (stop_signal != 0) {
			stop_signal = 0;
			rdline_char_in(editor, CTRL_C);
		}
		(void)fflush(stdout);
		worker->line_in_use = true;
		bool typed = worker_tend(worker, STDIN_FILENO, INFINITY);

		if (worker_take_failure(worker) != 0 || !worker->line_in_use)
			rdline_redisplay(editor);
		if (typed)
			take_key(prompt, editor);
	}
}

static int interact(struct prompt *prompt)
{
	struct rdline *editor = rdline_new(write_letter, ignore_line, complete_line, NULL);
	struct termios original, raw;

	if (editor == NULL || tcgetattr(STDIN_FILENO, &original) != 0) {
		rdline_free(editor);
		return fail("cannot edit lines on this terminal: give --cmdline-file");
	}
	raw = original;
	raw.c_lflag &= ~(ICANON | ECHO);
	/* These would leave the terminal as it is now. */
	raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	prompt->on_terminal = true;
	edit_lines(prompt, editor);
	tcsetattr(STDIN_FILENO, TCSANOW, &original);
	rdline_free(editor);
	return 0;
}

static int take_commands(struct prompt *prompt)
{
	const struct options *options = &prompt->options;
	struct worker *worker = &prompt->worker;
	bool typed = options->interactive && isatty(STDIN_FILENO);

	if (options->cmdline_file != NULL && script_load(prompt, options->cmdline_file) != 0 &&
	    !typed)
		return -1;
	if (prompt->quitting)
		return 0;
	if (typed)
		return interact(prompt);
	if (options->interactive && script_read(prompt, STDIN_FILENO, "standard input") != 0)
		return -1;
	/* A file's last test may finish, if it ever would. */
	while (worker->process != 0 && !worker->is_endless && stop_signal == 0)
		worker_tend(worker, -1, INFINITY);
	return 0;
}

int prompt_run(const struct options *options)
{
	static struct prompt prompt;

	prompt.options = *options;
	int status = take_commands(&prompt);

	worker_stop(&prompt.worker);
	status |= worker_take_failure(&prompt.worker);
	if (stop_signal != 0)
		return EXIT_SIGNAL_BASE + stop_signal;
	return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
