/* SPDX-License-Identifier: BSD-3-Clause */
/* A mutex that is held to the end of a block, however the block is left. */
#ifndef SLUICE_LOCKED_H
#define SLUICE_LOCKED_H

#include <pthread.h>

static inline void locked_end(pthread_mutex_t *const *mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define LOCKED(mutex) \
	__attribute__((cleanup(locked_end))) pthread_mutex_t *const held_mutex = (mutex); \
	pthread_mutex_lock(held_mutex)

#endif
