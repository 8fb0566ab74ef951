/* SPDX-License-Identifier: BSD-3-Clause */
/* --pair: this process is the client, and its child the server. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ends.h"
#include "monitor.h"
#include "process.h"

#define EXIT_SECONDS 10

static int reap(pid_t server)
{
	double deadline = seconds_now() + EXIT_SECONDS;
	int status = 0;

	while (waitpid(server, &status, WNOHANG) == 0) {
		if (seconds_now() > deadline)
			kill(server, SIGKILL);
		usleep(1000);
	}
	if (WIFSIGNALED(status))
		return fail("the server was ended by a signal: %s", strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) != 0 && first_failure()[0] == '\0')
		return fail("the server ended with status %d", WEXITSTATUS(status));
	return 0;
}

static int become_server(const struct options *options, struct channel *channel)
{
	/* Ctrl-C reaches both, and the client leads the way out. */
	(void)signal(SIGINT, SIG_IGN);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	silence_failures();
	monitor_detach();
	return server_run(options, channel);
}

int pair_run(const struct options *options)
{
	struct channel client, server;
	pid_t child;
	int status;

	if (device_has_wire(options) && !device_is_local(options))
		return fail("--pair takes only --device soft[,key=value...], and joins two by its "
			    "own memif link: for a card or a port, use --listen and --connect");
	if (channel_pair(&client, &server, options->timeout) != 0 || link_folder_make() == NULL)
		return -1;
	child = fork();
	if (child == 0) {
		channel_abandon(&client);
		return become_server(options, &server);
	}
	channel_abandon(&server);
	if (child < 0) {
		status = fail("cannot start the server: %s", strerror(errno));
	} else {
		status = client_run(options, &client);
		status |= reap(child);
	}
	link_folder_remove();
	return status;
}
