/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport.h"

#include <stdio.h>
#include <string.h>

#include <sluice.h>

#include "process.h"

#define VERBS_TESTS " write_bw read_bw send_bw atomic_bw write_lat read_lat send_lat "
#define NEEDS_RC "flushes, chains and target need RC"

const struct transport transports[TRANSPORTS] = {
	[ON_RC] = { "rc", "RC", SLUICE_CAP_RC, SLUICE_TRANSPORT_RC, SLUICE_TRANSPORT_RC, true },
	[ON_UC] = { "uc", "UC", SLUICE_CAP_UC, SLUICE_TRANSPORT_UC, SLUICE_TRANSPORT_UC, false,
		    " write_bw send_bw write_lat send_lat target ", "it has only WRITE and SEND" },
	[ON_UD] = { "ud", "UD", SLUICE_CAP_UD, SLUICE_TRANSPORT_UD, SLUICE_TRANSPORT_UD, false,
		    " send_bw send_lat ", "it has only SEND, and no one peer" },
	[ON_XRC] = { "xrc", "XRC", SLUICE_CAP_XRC, SLUICE_TRANSPORT_XRC_INITIATOR,
		     SLUICE_TRANSPORT_XRC_TARGET, true, VERBS_TESTS, NEEDS_RC },
	[ON_DC] = { "dc", "DC", SLUICE_CAP_DC, SLUICE_TRANSPORT_DC_INITIATOR,
		    SLUICE_TRANSPORT_DC_TARGET, true, VERBS_TESTS, NEEDS_RC },
};

enum transport_index transport_find(const char *name)
{
	for (enum transport_index i = 0; name != NULL && i < TRANSPORTS; i++) {
		if (strcmp(transports[i].name, name) == 0)
			return i;
	}
	return ON_RC;
}

int transport_check(enum transport_index transport, const char *test)
{
	const struct transport *chosen = &transports[transport];
	char word[32];

	(void)snprintf(word, sizeof(word), " %s ", test);
	if (chosen->tests == NULL || strstr(chosen->tests, word) != NULL)
		return 0;
	return fail("%s cannot carry %s: %s. Use --transport rc, or one of%.*s", chosen->title,
		    test, chosen->limit, (int)strlen(chosen->tests) - 1, chosen->tests);
}
