/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Who has which rdma_cm port and which LID on a local link. Each entry is the text of a symbolic
 * link, which is made and replaced whole and counts against no limit on file size. A process holds
 * its LID by a lock, and its ports by naming that LID, so all are free the moment that it dies. A
 * lock for each port would not do: Linux walks all of a file's locks to take one. A directory that
 * is not open keeps the numbers of this process only.
 *
 * Calls return 0 or an errno, and take turns. A process publishes its LID before it claims a port.
 */
#ifndef SLUICE_VERBS_DIRECTORY_H
#define SLUICE_VERBS_DIRECTORY_H

#include <stdbool.h>
#include <stdint.h>

#include <sluice_device.h>

enum directory_space { DIRECTORY_LIDS, DIRECTORY_TCP, DIRECTORY_UDP, DIRECTORY_SPACES };

struct directory_entry {
	/* Its holder, which publishing a port fills in. */
	struct sluice_gid member;
	/* A port has these too. They are the program's addresses, such as 127.0.0.1. */
	struct sluice_gid address;
	struct sluice_gid destination;
	uint16_t lid;
	uint16_t listens;
};

struct directory {
	int folder_fd;
	int locks_fd;
	struct directory_entry own; /* of its LID */
	uint8_t ours[DIRECTORY_SPACES][(UINT16_MAX + 1) / 8];
};

void directory_init(struct directory *directory);
int directory_open(struct directory *directory, const char *folder);
void directory_close(struct directory *directory);

/* Gives EADDRINUSE if it has a holder. */
int directory_claim(struct directory *directory, enum directory_space space, uint16_t number);
/* Gives EADDRNOTAVAIL if none of those that it tries is free. `count` tries reach them all. */
int directory_claim_any(struct directory *directory, enum directory_space space, uint16_t first,
			uint16_t count, uint32_t tries, uint16_t *number);
int directory_publish(struct directory *directory, enum directory_space space, uint16_t number,
		      const struct directory_entry *entry);
void directory_release(struct directory *directory, enum directory_space space, uint16_t number);
/* False unless a living process has it. */
bool directory_find(const struct directory *directory, enum directory_space space, uint16_t number,
		    struct directory_entry *entry);

#endif
