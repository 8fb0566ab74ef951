/* SPDX-License-Identifier: BSD-3-Clause */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log.h"
#include "ulimits.h"

struct output {
	int fd;
	int error;
	pid_t pid;
	bool is_regular;
	uint64_t bytes;
	const char *key;
	char path[PATH_MAX];
};

static _Thread_local int loss;

/* A pipe whose reader has gone must not end the program. */
static ssize_t write_to_pipe(int fd, const char *bytes, size_t length)
{
	sigset_t broken_pipe, before;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
	ssize_t written = write(fd, bytes, length);
	int error = errno;

	if (written < (ssize_t)length)
		(void)sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = error;
	return written;
}

static int report(const struct output *output)
{
	return FAIL(output->error, "%s=%s is cut short (%s): give a path that has room",
		    output->key, output->path, strerror(output->error));
}

static ssize_t write_all(void *cookie, const char *bytes, size_t length)
{
	struct output *output = cookie;

	if (output->error == 0) {
		if (output->is_regular && !ulimit_allows_file(output->bytes + length))
			output->error = EFBIG;
		for (size_t done = 0; output->error == 0 && done < length;) {
			ssize_t written =
				output->is_regular
					? write(output->fd, bytes + done, length - done)
					: write_to_pipe(output->fd, bytes + done, length - done);

			if (written >= 0)
				done += written;
			else if (errno != EINTR)
				output->error = errno;
		}
		output->bytes += length;
		if (output->error != 0)
			(void)report(output);
	}
	errno = output->error;
	return output->error == 0 ? (ssize_t)length : 0;
}

static int close_output(void *cookie)
{
	struct output *output = cookie;

	/* Closing is not enough while a forked child has the file too. */
	if (output->pid == getpid())
		(void)flock(output->fd, LOCK_UN);
	if (close(output->fd) != 0 && output->error == 0)
		output->error = errno;
	if (output->error != 0)
		loss = report(output);
	free(output);
	return 0;
}

/* Returns an errno, which is EWOULDBLOCK if another device has the file. */
static int open_alone(struct output *output)
{
	struct stat status;
	int error = 0;

	output->fd = open(output->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	if (output->fd < 0)
		return errno;
	output->is_regular = fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode);
	if (!output->is_regular)
		return 0;
	if ((flock(output->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
	    ftruncate(output->fd, 0) != 0) {
		error = errno;
		close(output->fd);
	}
	return error;
}

int output_open(const char *key, const char *path, FILE **file)
{
	struct output *output = calloc(1, sizeof(*output));

	if (output == NULL)
		return FAIL(ENOMEM, "no memory for %s=%s", key, path);
	output->key = key;
	output->pid = getpid();
	(void)snprintf(output->path, sizeof(output->path), "%s", path);
	int error = open_alone(output);

	if (error == EWOULDBLOCK) {
		(void)snprintf(output->path, sizeof(output->path), "%s.%d", path, (int)output->pid);
		LOG_WARNING_LINE("another device writes %s, so this one writes %s", path,
				 output->path);
		error = open_alone(output);
	}
	if (error != 0) {
		free(output);
		return FAIL(error == EWOULDBLOCK ? EBUSY : error,
			    "%s=%s: cannot write there (%s): give a writable path of its own", key,
			    path, strerror(error));
	}
	*file = fopencookie(output, "w",
			    (cookie_io_functions_t){ .write = write_all, .close = close_output });
	if (*file != NULL)
		return 0;
	close_output(output);
	return FAIL(ENOMEM, "no memory for %s=%s", key, path);
}

int output_take_loss(void)
{
	int error = loss;

	loss = 0;
	return error;
}
