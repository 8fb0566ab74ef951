/* SPDX-License-Identifier: BSD-3-Clause */
#include "faults.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <rte_errno.h>
#include <rte_kvargs.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include "firmware.h"
#include "hca_core.h"
#include "hca_table.h"
#include "trace.h"

#define DRIVERS_TRIES 3

static enum fault_kind armed;
static unsigned int passes_left;
static const char *victim;
static int cause;
/* In the call that is running: the command that has failed, and the last that failed after it. */
static uint8_t refused[HW_CMD_INLINE_BYTES], stumbled[HW_CMD_INLINE_BYTES];
static unsigned int refusals;
static bool paused;
static size_t heap_blocks;
static size_t dma_buffers;
static struct hca_core *driver; /* the last to allocate */

void faults_arm(enum fault_kind kind, unsigned int passes)
{
	armed = kind;
	passes_left = passes;
	victim = NULL;
	refusals = 0;
	memset(refused, 0, sizeof(refused));
	cause = 0;
}

const char *faults_victim(void)
{
	return victim;
}

int faults_end(void)
{
	int error = cause;

	if (victim != NULL)
		armed = NO_FAULT;
	cause = 0;
	memset(refused, 0, sizeof(refused));
	return error;
}

void faults_resume(void)
{
	armed = EXHAUSTION;
}

void faults_pause(bool is_paused)
{
	paused = is_paused;
}

bool faults_are_of_commands(void)
{
	return armed >= ONE_COMMAND;
}

size_t faults_dma_buffers(void)
{
	return dma_buffers - driver->firmware_page_count;
}

size_t faults_heap_blocks(void)
{
	return heap_blocks;
}

static bool fails(bool is_command, const char *name, int error)
{
	if (armed == NO_FAULT || paused || is_command != (armed >= ONE_COMMAND))
		return false;
	if (passes_left > 0) {
		passes_left--;
		return false;
	}
	if (victim == NULL)
		victim = name;
	if (cause == 0)
		cause = error;
	if (armed != EXHAUSTION)
		armed = NO_FAULT;
	errno = rte_errno = error;
	return true;
}

static void *counted(void *block)
{
	heap_blocks += block != NULL;
	return block;
}

#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name

/* `then` takes the real call's result. */
#define WRAP(type, name, parameters, arguments, error, failure, then) \
	DECLARE(name); \
	type __wrap_##name parameters \
	{ \
		return fails(false, #name, error) ? (failure) : then(__real_##name arguments); \
	}
#define WRAP_HEAP(type, name, parameters, arguments) \
	WRAP(type, name, parameters, arguments, ENOMEM, NULL, counted)
#define WRAP_MEMORY(type, name, parameters, arguments) \
	WRAP(type, name, parameters, arguments, ENOMEM, NULL, )
#define WRAP_FD(name, parameters, arguments) WRAP(int, name, parameters, arguments, EMFILE, -1, )

// clang-format off
WRAP_HEAP(void *, malloc, (size_t size), (size))
WRAP_HEAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP_HEAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_HEAP(char *, strdup, (const char *text), (text))
WRAP_HEAP(char *, strndup, (const char *text, size_t most), (text, most))
WRAP_HEAP(FILE *, open_memstream, (char **text, size_t *size), (text, size))
WRAP_MEMORY(void *, tsearch, (const void *key, void **root, comparison_fn_t compare),
	    (key, root, compare))
WRAP(void *, mmap64, (void *at, size_t size, int rights, int flags, int fd, off64_t offset),
     (at, size, rights, flags, fd, offset), ENOMEM, MAP_FAILED, )
WRAP(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *argument),
     (thread, attr, run, argument), EAGAIN, EAGAIN, )

WRAP_FD(epoll_create1, (int flags), (flags))
WRAP_FD(eventfd, (unsigned int count, int flags), (count, flags))
WRAP_FD(memfd_create, (const char *name, unsigned int flags), (name, flags))
WRAP_FD(accept4, (int fd, __SOCKADDR_ARG from, socklen_t *length, int flags),
	(fd, from, length, flags))
WRAP_FD(socket, (int domain, int type, int protocol), (domain, type, protocol))
WRAP(DIR *, fdopendir, (int fd), (fd), ENOMEM, NULL, )
WRAP(FILE *, fopen64, (const char *path, const char *mode), (path, mode), EMFILE, NULL, )

WRAP_MEMORY(struct rte_kvargs *, rte_kvargs_parse, (const char *text, const char *const keys[]),
	    (text, keys))
WRAP_MEMORY(void *, rte_malloc, (const char *type, size_t size, unsigned int alignment),
	    (type, size, alignment))
WRAP_MEMORY(void *, rte_calloc, (const char *type, size_t count, size_t size, unsigned int alignment),
	    (type, count, size, alignment))
WRAP_MEMORY(void *, rte_malloc_socket,
	    (const char *type, size_t size, unsigned int alignment, int node),
	    (type, size, alignment, node))
WRAP_MEMORY(void *, rte_zmalloc_socket,
	    (const char *type, size_t size, unsigned int alignment, int node),
	    (type, size, alignment, node))
/* Smaller than was asked for, because clearing pools would take most of the run. */
WRAP_MEMORY(struct rte_mempool *, rte_pktmbuf_pool_create,
	    (const char *name, unsigned int count, unsigned int cache, uint16_t private_bytes,
	     uint16_t room, int node),
	    (name, RTE_MIN(count, 255u), RTE_MIN(cache, 32u), private_bytes, room, node))

/* It allocates only now and then, and any of its callers could be the one. */
WRAP(int, hca_table_add, (struct hca_table *table, uint32_t number, void *object),
     (table, number, object), ENOMEM, FAIL(ENOMEM, "no memory for a leaf"), )
// clang-format on

DECLARE(free);
DECLARE(posix_memalign);
DECLARE(reallocarray);
DECLARE(getline);
DECLARE(__getdelim);
DECLARE(scandir64);
DECLARE(epoll_ctl);
DECLARE(hca_dma_alloc);
DECLARE(hca_dma_free);
DECLARE(hca_dma_close);
DECLARE(soft_hca_write32);

void __wrap_free(void *block)
{
	heap_blocks -= block != NULL;
	__real_free(block);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
	int error = fails(false, "posix_memalign", ENOMEM)
			    ? ENOMEM
			    : __real_posix_memalign(block, alignment, size);

	heap_blocks += error == 0;
	return error;
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
	if (fails(false, "reallocarray", ENOMEM))
		return NULL;
	heap_blocks += block == NULL;
	return __real_reallocarray(block, count, size);
}

/* What getline() is when it has been inlined. */
ssize_t __wrap___getdelim(char **line, size_t *size, int delimiter, FILE *file)
{
	if (*line == NULL && fails(false, "getline", ENOMEM))
		return -1;
	heap_blocks += *line == NULL;
	return __real___getdelim(line, size, delimiter, file);
}

ssize_t __wrap_getline(char **line, size_t *size, FILE *file)
{
	return __wrap___getdelim(line, size, '\n', file);
}

int __wrap_scandir64(const char *path, struct dirent64 ***entries,
		     int (*filter)(const struct dirent64 *entry),
		     int (*compare)(const struct dirent64 **one, const struct dirent64 **other))
{
	int count = fails(false, "scandir", ENOMEM)
			    ? -1
			    : __real_scandir64(path, entries, filter, compare);

	heap_blocks += count > 0 ? count + 1 : 0;
	return count;
}

int __wrap_epoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
	if (operation == EPOLL_CTL_ADD && fails(false, "epoll_ctl", EMFILE))
		return -1;
	return __real_epoll_ctl(set, operation, fd, event);
}

/* As with a table, any of its callers could be the one that needs a new slab. */
int __wrap_hca_dma_alloc(struct dma_pool *pool, size_t bytes, struct dma_buffer *buffer)
{
	int error = fails(false, "hca_dma_alloc", ENOMEM)
			    ? FAIL(ENOMEM, "no memory for a slab")
			    : __real_hca_dma_alloc(pool, bytes, buffer);

	driver = container_of(pool, struct hca_core, dma);
	dma_buffers += error == 0;
	return error;
}

void __wrap_hca_dma_free(struct dma_pool *pool, struct dma_buffer *buffer)
{
	dma_buffers -= buffer->slab != NULL;
	__real_hca_dma_free(pool, buffer);
}

void __wrap_hca_dma_close(struct dma_pool *pool)
{
	dma_buffers = 0;
	__real_hca_dma_close(pool);
}

/* A destroy that has failed does so at each of the driver's tries, and each that undoes the call at
 * its first. */
static bool fails_again(const uint8_t *in)
{
	/* DEALLOC, DELETE, DESTROY and DETACH. */
	bool takes_away = strncmp(hw_command_name(HW_GET(cmd_in, in, opcode)), "DE", 2) == 0;

	if (HW_GET(cmd_in, refused, opcode) == 0 || paused || !takes_away)
		return false;
	if (memcmp(in, refused, sizeof(refused)) == 0)
		return ++refusals < DRIVERS_TRIES;
	bool is_first_try = memcmp(in, stumbled, sizeof(stumbled)) != 0;

	memcpy(stumbled, in, sizeof(stumbled));
	return is_first_try;
}

static bool spoils_command(const struct soft_hca *hca, unsigned int slot)
{
	uintptr_t queue =
		(uint64_t)hca->function.command_queue_high << 32 | hca->function.command_queue_low;
	struct hw_cmd_entry *entry = (struct hw_cmd_entry *)queue + slot;
	bool is_silent = armed == NO_ANSWER;

	if (fails(true, hw_command_name(HW_GET(cmd_in, entry->in, opcode)),
		  is_silent ? ETIMEDOUT : EIO))
		memcpy(refused, entry->in, sizeof(refused));
	else if (!fails_again(entry->in))
		return false;
	if (is_silent) {
		driver->commands.timeout_ms = 0;
	} else {
		HW_SET(cmd_out, entry->out, status, HW_STATUS_INTERNAL);
		entry->status_own = HW_DELIVERY_OK;
	}
	return true;
}

/* The device never sees a command that is to fail. */
void __wrap_soft_hca_write32(struct soft_hca *hca, uint32_t offset, uint32_t value)
{
	if (offset != HW_REG_CMD_DOORBELL || !spoils_command(hca, __builtin_ctz(value)))
		__real_soft_hca_write32(hca, offset, value);
}
