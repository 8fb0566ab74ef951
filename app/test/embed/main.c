/* SPDX-License-Identifier: BSD-3-Clause */
/* Sluice as a guest in someone else's program, on the device that $SLUICE_TEST_DEVICE names. */
#include <dirent.h>

#include "topics.h"

bool device_is_local(void)
{
	return strncmp(fixture_spec(""), "soft", strlen("soft")) == 0;
}

const char *self_running(void)
{
	return device_is_local() ? "progress=service" : "";
}

pid_t find_thread(const char *wanted)
{
	DIR *threads = opendir("/proc/self/task");
	const struct dirent *entry;
	pid_t found = 0;

	while (threads != NULL && (entry = readdir(threads)) != NULL) {
		char path[300], name[32] = "";

		(void)snprintf(path, sizeof(path), "/proc/self/task/%s/comm", entry->d_name);
		FILE *file = fopen(path, "re");

		if (file == NULL)
			continue;
		if (fscanf(file, "%31s", name) == 1 && strcmp(name, wanted) == 0)
			found = (pid_t)strtol(entry->d_name, NULL, 10);
		(void)fclose(file);
	}
	if (threads != NULL)
		closedir(threads);
	return found;
}

int main(int argc, char **argv)
{
	static const struct topic topics[] = {
		/* First, so that it sees what is started or installed only once. */
		{ "tidy", test_tidy },       { "sleep", test_sleep },
		{ "standby", test_standby }, { "endings", test_endings },
		{ "neglect", test_neglect }, { "lcores", test_lcores },
	};

	if (argc == 5 && strcmp(argv[1], ENDING_OPTION) == 0)
		return ending_main(argv);
	return fixture_main_with_lcores(argc, argv, topics, COUNT_OF(topics), 1 + WORKERS);
}
