/* SPDX-License-Identifier: BSD-3-Clause */
#include "ulimits.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "lazy_pages.h"

static const struct {
	int error;
	int resource;
	char option;
	bool is_bytes;
} suspects[] = {
	{ EMFILE, RLIMIT_NOFILE, 'n', false }, { EFBIG, RLIMIT_FSIZE, 'f', true },
	{ ENOMEM, RLIMIT_AS, 'v', true },      { ENOMEM, RLIMIT_DATA, 'd', true },
	{ ENOMEM, RLIMIT_MEMLOCK, 'l', true }, { EAGAIN, RLIMIT_NPROC, 'u', false },
	{ EAGAIN, RLIMIT_AS, 'v', true },      { EAGAIN, RLIMIT_DATA, 'd', true },
	{ EAGAIN, RLIMIT_MEMLOCK, 'l', true },
};

static rlim_t limit_of(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool ulimit_describe(int error, char text[ULIMIT_TEXT_BYTES])
{
	size_t length = 0;

	for (size_t i = 0; i < sizeof(suspects) / sizeof(suspects[0]); i++) {
		rlim_t limit =
			suspects[i].error == error ? limit_of(suspects[i].resource) : RLIM_INFINITY;

		if (limit == RLIM_INFINITY ||
		    (suspects[i].resource == RLIMIT_MEMLOCK && !lazy_pages_are_locked()))
			continue;
		length += snprintf(text + length, ULIMIT_TEXT_BYTES - length,
				   "%s\"ulimit -%c\" is %llu%s", length == 0 ? " (" : ", ",
				   suspects[i].option,
				   (unsigned long long)limit >> (suspects[i].is_bytes ? 10 : 0),
				   suspects[i].is_bytes ? " KiB" : "");
	}
	(void)snprintf(text + length, ULIMIT_TEXT_BYTES - length, "%s", length > 0 ? ")" : "");
	return length > 0;
}

bool ulimit_bounds_addresses(void)
{
	return limit_of(RLIMIT_AS) != RLIM_INFINITY;
}

bool ulimit_allows_file(uint64_t bytes)
{
	return bytes <= limit_of(RLIMIT_FSIZE);
}
