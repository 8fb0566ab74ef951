/* SPDX-License-Identifier: BSD-3-Clause */
/* The software HCA in this process: registers are calls, and bus addresses are our own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "bus.h"
#include "host_memory.h"
#include "inproc_service.h"
#include "log.h"
#include "soft_hca.h"

enum progress_mode { PROGRESS_STANDBY, PROGRESS_INLINE, PROGRESS_SERVICE };

struct inproc_bus {
	struct bus bus;
	struct soft_hca *hca;
	uint32_t progress;
	struct soft_standby *standby;
	unsigned int service_count;
	struct share_service services[SOFT_MAX_SHARES];
	int interrupt_fds[SOFT_VECTORS]; /* -1 until asked for */
};

static struct inproc_bus *inproc_of(struct bus *bus)
{
	return (struct inproc_bus *)bus;
}

static void inproc_close(struct bus *bus)
{
	struct inproc_bus *inproc = inproc_of(bus);
	int error = 0;

	while (error == 0 && inproc->service_count > 0)
		error = share_service_stop(&inproc->services[--inproc->service_count]);
	/* Better to leak the device than to free it under a running thread. */
	if (error != 0 || soft_standby_destroy(inproc->standby) != 0) {
		soft_hca_reset(inproc->hca);
		return;
	}
	soft_hca_destroy(inproc->hca);
	host_memory_close();
	for (unsigned int i = 0; i < SOFT_VECTORS; i++) {
		if (inproc->interrupt_fds[i] >= 0)
			close(inproc->interrupt_fds[i]);
	}
	free(inproc);
}

static void inproc_halt(struct bus *bus)
{
	soft_hca_reset(inproc_of(bus)->hca);
}

static uint32_t inproc_read32(struct bus *bus, uint32_t offset)
{
	return soft_hca_read32(inproc_of(bus)->hca, offset);
}

static void inproc_write32(struct bus *bus, uint32_t offset, uint32_t value)
{
	soft_hca_write32(inproc_of(bus)->hca, offset, value);
}

static void inproc_write64(struct bus *bus, uint32_t offset, uint64_t value)
{
	soft_hca_write64(inproc_of(bus)->hca, offset, value);
}

static void ring_share(void *share, rte_be64_t control)
{
	soft_share_ring(share, control);
}

static void run_share(void *share)
{
	soft_share_run(share);
}

static int begin_sleep(void *share, uint64_t *timeout_ns)
{
	return soft_share_sleep_begin(share, timeout_ns);
}

static void end_sleep(void *share)
{
	soft_share_sleep_end(share);
}

static void wake(void *share)
{
	soft_share_rouse(share);
}

static uint64_t count_rounds(const void *share)
{
	return soft_share_rounds(share);
}

static uint16_t take_frames(void *share, struct rte_mbuf **frames, uint16_t count,
			    bool copies_neighbours)
{
	return soft_share_take(share, frames, count, copies_neighbours);
}

static int inproc_map_uar(struct bus *bus, uint32_t number, struct uar *uar)
{
	struct inproc_bus *inproc = inproc_of(bus);

	*uar = (struct uar){
		.ring = ring_share,
		.progress = inproc->progress != PROGRESS_SERVICE ? run_share : NULL,
		.context = soft_hca_share_of_uar(inproc->hca, number),
	};
	return 0;
}

static int inproc_dma_map(struct bus *bus __rte_unused, void *address, size_t length, bool writable,
			  uint64_t *iova)
{
	return host_memory_map(address, length, writable, iova);
}

static void inproc_dma_unmap(struct bus *bus __rte_unused, void *address, size_t length,
			     uint64_t iova)
{
	host_memory_unmap(address, length, iova);
}

/* The driver asks under its lock, and before it arms a queue on the vector. */
static int inproc_interrupt_fd(struct bus *bus, uint16_t vector)
{
	if (vector >= SOFT_VECTORS)
		return FAIL(EINVAL, "the software HCA has no vector %u: use one of its first %u",
			    vector, SOFT_VECTORS);
	int *fd = &inproc_of(bus)->interrupt_fds[vector];

	if (*fd < 0)
		*fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (*fd < 0)
		return FAIL(EMFILE, "no eventfd for an interrupt (%s): raise \"ulimit -n\"",
			    strerror(errno));
	return *fd;
}

static void interrupt(void *context, uint16_t vector)
{
	const struct inproc_bus *inproc = context;

	if (inproc->interrupt_fds[vector] >= 0)
		(void)eventfd_write(inproc->interrupt_fds[vector], 1);
}

static const struct bus_ops inproc_ops = {
	.close = inproc_close,
	.halt = inproc_halt,
	.read32 = inproc_read32,
	.write32 = inproc_write32,
	.write64 = inproc_write64,
	.map_uar = inproc_map_uar,
	.dma_map = inproc_dma_map,
	.dma_unmap = inproc_dma_unmap,
	.interrupt_fd = inproc_interrupt_fd,
	.sleep_begin = begin_sleep,
	.sleep_end = end_sleep,
	.wake = wake,
	.rounds = count_rounds,
	.standby_run = soft_share_stand_by,
	.standby_stop = soft_share_stop_standby,
	.serve_sync = soft_share_serve_sync,
	.start_sync_thread = soft_share_start_sync_thread,
	.peer_state = soft_share_peer_state,
	.peer_life = soft_share_peer_life,
	.port_take = take_frames,
};

int bus_inproc_open(struct devargs *args, struct bus **bus)
{
	struct inproc_bus *inproc = calloc(1, sizeof(*inproc));
	struct soft_host host = { .context = inproc, .interrupt = interrupt };

	if (inproc == NULL)
		return FAIL(ENOMEM, "no memory for the software HCA's bus");
	memset(inproc->interrupt_fds, -1, sizeof(inproc->interrupt_fds));
	devargs_choice(args, "progress", "standby|inline|service", &inproc->progress);
	int error = inproc->progress == PROGRESS_SERVICE ? share_service_check() : 0;

	if (error == 0)
		error = soft_hca_create(args, &host, &inproc->hca);
	if (error != 0) {
		free(inproc);
		return error;
	}
	host_memory_open();
	inproc->bus = (struct bus){
		.ops = &inproc_ops,
		.numa_node = soft_hca_numa_node(inproc->hca),
		.imitated_id = soft_hca_pci_device_id(inproc->hca),
		.shares = soft_hca_share_count(inproc->hca),
		.vectors = SOFT_VECTORS,
		.local_folder = soft_hca_local_folder(inproc->hca),
		.shares_port = soft_hca_shares_a_port(inproc->hca),
	};
	error = soft_standby_create(inproc->hca, inproc->progress == PROGRESS_STANDBY,
				    &inproc->standby);
	while (error == 0 && inproc->progress == PROGRESS_SERVICE &&
	       inproc->service_count < inproc->bus.shares) {
		error = share_service_start(&inproc->services[inproc->service_count],
					    soft_hca_share(inproc->hca, inproc->service_count));
		inproc->service_count += error == 0;
	}
	if (error != 0)
		inproc_close(&inproc->bus);
	else
		*bus = &inproc->bus;
	return error;
}

void bus_inproc_forget_range(const void *address, size_t length)
{
	host_memory_forget(address, length);
}

void bus_inproc_finish(void)
{
	soft_finish_devices();
}
