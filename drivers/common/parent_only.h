/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Descriptors that the child of a fork() must not keep, because holding one is a claim: to a name,
 * or to being alive. The child's copies become placeholders, so closing them stays safe.
 */
#ifndef SLUICE_PARENT_ONLY_H
#define SLUICE_PARENT_ONLY_H

/* Like socket(). Give it back with parent_only_close(). */
int parent_only_socket(int domain, int type);
void parent_only_close(int fd);

#endif
