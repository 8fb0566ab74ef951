/* SPDX-License-Identifier: BSD-3-Clause */
/* The software HCA in this process: registers are calls, and bus addresses are our own. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "bus.h"
#include "engine/standby_thread.h"
#include "host_memory.h"
#include "log.h"
#include "service.h"
#include "soft_hca.h"

enum progress_mode { PROGRESS_STANDBY, PROGRESS_INLINE, PROGRESS_SERVICE };

struct local_bus {
	struct bus bus;
	struct soft_hca *hca;
	uint32_t progress;
	struct soft_standby *standby;
	unsigned int service_count;
	struct share_service services[SOFT_MAX_SHARES];
	int interrupt_fds[SOFT_VECTORS]; /* -1 until asked for */
};

static struct local_bus *local_of(struct bus *bus)
{
	return (struct local_bus *)bus;
}

static void local_close(struct bus *bus)
{
	struct local_bus *local = local_of(bus);
	int error = 0;

	while (error == 0 && local->service_count > 0)
		error = share_service_stop(&local->services[--local->service_count]);
	/* Better to leak the device than to free it under a running thread. */
	if (error != 0 || soft_standby_destroy(local->standby) != 0) {
		soft_hca_reset(local->hca);
		return;
	}
	soft_hca_destroy(local->hca);
	host_memory_close();
	for (unsigned int i = 0; i < SOFT_VECTORS; i++) {
		if (local->interrupt_fds[i] >= 0)
			close(local->interrupt_fds[i]);
	}
	free(local);
}

static void local_halt(struct bus *bus)
{
	soft_hca_reset(local_of(bus)->hca);
}

static uint32_t local_read32(struct bus *bus, uint32_t offset)
{
	return soft_hca_read32(local_of(bus)->hca, offset);
}

static void local_write32(struct bus *bus, uint32_t offset, uint32_t value)
{
	soft_hca_write32(local_of(bus)->hca, offset, value);
}

static void local_write64(struct bus *bus, uint32_t offset, uint64_t value)
{
	soft_hca_write64(local_of(bus)->hca, offset, value);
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

static void end_any_sleep(void *share)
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

static struct hosted describe_hosted(const struct local_bus *local)
{
	struct hosted hosted = { .local_folder = soft_hca_local_folder(local->hca),
				 .take = soft_hca_shares_a_port(local->hca) ? take_frames : NULL };

	if (local->progress != PROGRESS_SERVICE) {
		hosted.sleep_begin = begin_sleep;
		hosted.sleep_end = end_sleep;
		hosted.wake = end_any_sleep;
		hosted.rounds = count_rounds;
		hosted.standby_run = soft_share_stand_by;
		hosted.standby_stop = soft_share_stop_standby;
	}
	return hosted;
}

static int local_map_uar(struct bus *bus, uint32_t number, struct bus_uar *uar)
{
	struct local_bus *local = local_of(bus);

	*uar = (struct bus_uar){
		.ring = ring_share,
		.progress = local->progress != PROGRESS_SERVICE ? run_share : NULL,
		.context = soft_hca_share_of_uar(local->hca, number),
	};
	return 0;
}

static int local_dma_map(struct bus *bus __rte_unused, void *address, size_t length, bool writable,
			 uint64_t *iova)
{
	return host_memory_map(address, length, writable, iova);
}

static void local_dma_unmap(struct bus *bus __rte_unused, void *address, size_t length,
			    uint64_t iova)
{
	host_memory_unmap(address, length, iova);
}

/* The driver asks under its lock, and before it arms a queue on the vector. */
static int local_interrupt_fd(struct bus *bus, uint16_t vector)
{
	if (vector >= SOFT_VECTORS)
		return FAIL(EINVAL, "the software HCA has no vector %u: use one of its first %u",
			    vector, SOFT_VECTORS);
	int *fd = &local_of(bus)->interrupt_fds[vector];

	if (*fd < 0)
		*fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (*fd < 0)
		return FAIL(EMFILE, "no eventfd for an interrupt (%s): raise \"ulimit -n\"",
			    strerror(errno));
	return *fd;
}

static void interrupt(void *context, uint16_t vector)
{
	const struct local_bus *local = context;

	if (local->interrupt_fds[vector] >= 0)
		(void)eventfd_write(local->interrupt_fds[vector], 1);
}

static const struct bus_ops local_ops = {
	.close = local_close,
	.halt = local_halt,
	.read32 = local_read32,
	.write32 = local_write32,
	.write64 = local_write64,
	.map_uar = local_map_uar,
	.dma_map = local_dma_map,
	.dma_unmap = local_dma_unmap,
	.interrupt_fd = local_interrupt_fd,
};

static int start_services(struct local_bus *local)
{
	for (; local->service_count < local->bus.shares; local->service_count++) {
		int error = share_service_start(&local->services[local->service_count],
						soft_hca_share(local->hca, local->service_count));

		if (error != 0)
			return error;
	}
	return 0;
}

int bus_local_open(struct devargs *args, struct bus **bus)
{
	struct local_bus *local = calloc(1, sizeof(*local));
	struct soft_host host = { .context = local, .interrupt = interrupt };

	if (local == NULL)
		return FAIL(ENOMEM, "no memory for the software HCA's bus");
	memset(local->interrupt_fds, -1, sizeof(local->interrupt_fds));
	devargs_choice(args, "progress", "standby|inline|service", &local->progress);
	int error = local->progress == PROGRESS_SERVICE ? share_service_check() : 0;

	if (error == 0)
		error = soft_hca_create(args, &host, &local->hca);
	if (error != 0) {
		free(local);
		return error;
	}
	host_memory_open();
	local->bus = (struct bus){
		.ops = &local_ops,
		.numa_node = soft_hca_numa_node(local->hca),
		.shares = soft_hca_share_count(local->hca),
		.vectors = SOFT_VECTORS,
		.hosted = describe_hosted(local),
	};
	local->bus.hosted.peer_state = soft_share_peer_state;
	local->bus.hosted.peer_life = soft_share_peer_life;
	local->bus.hosted.serve_sync = soft_share_serve_sync;
	local->bus.hosted.start_sync_thread = soft_share_start_sync_thread;
	error = soft_standby_create(local->hca, local->progress == PROGRESS_STANDBY,
				    &local->standby);
	if (error == 0 && local->progress == PROGRESS_SERVICE)
		error = start_services(local);
	if (error != 0)
		local_close(&local->bus);
	else
		*bus = &local->bus;
	return error;
}

void hosted_finish_devices(void)
{
	soft_finish_devices();
}
