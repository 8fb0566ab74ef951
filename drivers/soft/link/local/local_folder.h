/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding a local link's folder, and making sure that it is this user's alone. */
#ifndef SLUICE_SOFT_LOCAL_FOLDER_H
#define SLUICE_SOFT_LOCAL_FOLDER_H

#include <stddef.h>

/* Makes it if need be, writes its path, and returns a descriptor or a negative errno. */
int local_folder_open(const char *name, char *path, size_t size);

#endif
