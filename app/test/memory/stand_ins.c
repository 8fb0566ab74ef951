/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that the linker sends here, to play older kernels and to stop in the middle of things. */
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "hca_command.h"
#include "topics.h"

#define WP_ASYNC (1u << 15)
#define LARGE_RING_BYTES ((size_t)1 << 20)

#define STAND_IN(name) extern __typeof__(name) __real_##name, __wrap_##name
STAND_IN(ioctl);
STAND_IN(poll);
STAND_IN(madvise);
STAND_IN(hca_command_in);
STAND_IN(hca_dma_alloc);
STAND_IN(hca_dma_free);

struct stand_ins stand_ins;

int __wrap_ioctl(int fd, unsigned long request, ...)
{
	va_list rest;

	va_start(rest, request);
	void *argument = va_arg(rest, void *);

	va_end(rest);
	bool is_map_query = _IOC_TYPE(request) == 'f' && _IOC_NR(request) == 17;
	bool is_new = is_map_query || (request == UFFDIO_API &&
				       (((struct uffdio_api *)argument)->features & WP_ASYNC) != 0);

	if ((stand_ins.is_linux_6_1 && is_new) ||
	    (stand_ins.lacks_userfaultfd && request == UFFDIO_API)) {
		errno = is_map_query ? ENOTTY : EINVAL;
		return -1;
	}
	return __real_ioctl(fd, request, argument);
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
	int ready = __real_poll(fds, count, timeout);

	if (__atomic_load_n(&stand_ins.watcher_is_slow, __ATOMIC_RELAXED))
		usleep(50000);
	return ready;
}

static void long_step(void)
{
	if (stand_ins.during_long_step != NULL)
		stand_ins.during_long_step();
}

int __wrap_madvise(void *address, size_t length, int advice)
{
	if (advice == MADV_POPULATE_WRITE) {
		stand_ins.longest_populate = RTE_MAX(stand_ins.longest_populate, length);
		if (length >= LARGE_RING_BYTES)
			long_step();
	}
	return __real_madvise(address, length, advice);
}

int __wrap_hca_command_in(struct hca_core *hca, uint16_t opcode, void *in, size_t in_bytes,
			  uint32_t *number)
{
	stand_ins.longest_command = RTE_MAX(stand_ins.longest_command, in_bytes);
	return __real_hca_command_in(hca, opcode, in, in_bytes, number);
}

int __wrap_hca_dma_alloc(struct dma_pool *pool, size_t bytes, struct dma_buffer *buffer)
{
	if (bytes >= LARGE_RING_BYTES)
		long_step();
	return __real_hca_dma_alloc(pool, bytes, buffer);
}

void __wrap_hca_dma_free(struct dma_pool *pool, struct dma_buffer *buffer)
{
	if (buffer->bytes >= LARGE_RING_BYTES)
		long_step();
	__real_hca_dma_free(pool, buffer);
}
