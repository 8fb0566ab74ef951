/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * sluice-bench -i. The prompt's own process never starts the EAL: each test runs in a child, as it
 * would from the command line, so any parameter can change between two tests.
 */
#ifndef BENCH_PROMPT_H
#define BENCH_PROMPT_H

#include "../options.h"
#include "worker.h"

struct prompt {
	struct options options;
	struct worker worker;
	bool on_terminal; /* someone is typing the commands */
	bool quitting;
	/* Where the command in hand is from. */
	const char *file;
	unsigned int line;
	unsigned int nested_files;
};

enum argument { NO_ARGUMENT, A_TOPIC, A_VIEW, A_SETTING, A_PARAMETER, A_TEST, A_TIME, A_FILE };

struct command {
	const char *name;
	const char *usage;
	enum argument argument;
	int (*run)(struct prompt *prompt, char *argument);
	const char *help;
};

struct view {
	const char *name;
	const char *help;
	int (*show)(struct prompt *prompt, enum topic topic);
	enum topic topic;
};

/* Each ends with an entry that has no name. */
extern const struct command commands[];
extern const struct view views[];

/* Gives the exit status. */
int prompt_run(const struct options *options);

/* commands.c */
const struct command *command_find(const char *name);
/* It cuts the line up. */
int command_run(struct prompt *prompt, char *line);

/* settings.c */
/* NULL if there is none. It may be written as on the command line. */
const struct option *parameter_find(const char *name);
int settings_set(struct prompt *prompt, char *argument);
int settings_unset(struct prompt *prompt, char *argument);
int settings_show(struct prompt *prompt, enum topic unused);

/* words.c */
/* Cuts off a comment, and the blanks and any quotes around the rest. */
char *words_trim(char *line);
/* Cuts off the first word, and leaves the line at the next. */
char *words_take(char **line);

/* script.c. Both stop at the first command that fails. */
int script_load(struct prompt *prompt, const char *path);
int script_read(struct prompt *prompt, int file, const char *name);

/* completion.c: the callback of DPDK's line editor. */
struct rdline;
int complete_line(struct rdline *editor, const char *line, char *text, unsigned int size,
		  int *state);

#endif
