/* SPDX-License-Identifier: BSD-3-Clause */
/* The listening socket, and the loop that serves one client at a time and runs the device. */
#ifndef NIC_SERVER_H
#define NIC_SERVER_H

#include <signal.h>

#include "function.h"

/* Serves until *stop is set. Gives 0, or a negative errno if it cannot listen. */
int server_run(struct function *function, const char *path, const volatile sig_atomic_t *stop);

#endif
