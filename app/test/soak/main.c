/* SPDX-License-Identifier: BSD-3-Clause */
/* Every transport under every fault, among processes that come and go. See
 * doc/internals/testing.md. */
#include <dirent.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "board.h"

#define USAGE "usage: sluice-soak [--time SECONDS] [--seed N]"

struct board *board;

static uint32_t number_of(const char *text, uint32_t least)
{
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	if (end == text || *end != '\0' || number < least || number > INT32_MAX)
		errx(2, "\"%s\" is not a number from %u to %d", text, least, INT32_MAX);
	return number;
}

/* The last member to be killed leaves its files. */
static void remove_folder(void)
{
	DIR *folder = opendir(board->folder);

	if (folder == NULL)
		err(EXIT_FAILURE, "%s", board->folder);
	for (const struct dirent *entry; (entry = readdir(folder)) != NULL;)
		unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
	rmdir(board->folder);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "time", required_argument, NULL, 't' },
		{ "seed", required_argument, NULL, 's' },
		{ 0 },
	};
	uint32_t seconds = 10;
	uint32_t seed = 1;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 't')
			seconds = number_of(optarg, 1);
		else if (option == 's')
			seed = number_of(optarg, 0);
		else
			errx(2, USAGE);
	}
	if (optind != argc)
		errx(2, USAGE);
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (board == MAP_FAILED)
		err(EXIT_FAILURE, "no memory to share");
	board->seed = seed;
	(void)snprintf(board->folder, sizeof(board->folder), "/tmp/sluice-soak-XXXXXX");
	if (mkdtemp(board->folder) == NULL)
		err(EXIT_FAILURE, "%s", board->folder);
	bool has_passed = supervise(seconds) && verdict_give(seconds);

	remove_folder();
	printf("\n%s, with seed %u\n", has_passed ? "passed" : "FAILED", seed);
	return has_passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
