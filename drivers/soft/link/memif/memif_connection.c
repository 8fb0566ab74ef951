/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif_connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "ulimits.h"

struct memif_connection *memif_connection_create(bool is_client)
{
	struct memif_connection *connection =
		aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*connection));

	if (connection == NULL)
		return NULL;
	memset(connection, 0, sizeof(*connection));
	connection->is_client = is_client;
	connection->holders = 1;
	return connection;
}

void memif_connection_let_go(struct memif_connection *connection)
{
	if (connection == NULL ||
	    __atomic_sub_fetch(&connection->holders, 1, __ATOMIC_ACQ_REL) != 0)
		return;
	for (unsigned int i = 0; i < connection->send.count; i++)
		close(connection->send.each[i].interrupt);
	for (unsigned int i = 0; i < connection->receive.count; i++)
		close(connection->receive.each[i].interrupt);
	for (unsigned int i = 0; i < connection->region_count; i++)
		munmap(connection->regions[i].bytes, connection->regions[i].length);
	free(connection);
}

static size_t ring_bytes(unsigned int log_slots)
{
	return sizeof(struct memif_ring) + (sizeof(struct memif_descriptor) << log_slots);
}

static bool map_region(struct memif_connection *connection, int fd, uint64_t length)
{
	void *bytes = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (bytes == MAP_FAILED)
		return false;
	connection->regions[connection->region_count++] = (struct memif_region){ bytes, length };
	return true;
}

static struct memif_queue *add_queue(const struct memif_connection *connection,
				     struct memif_queues *queues, uint8_t *at,
				     unsigned int log_slots, int interrupt)
{
	struct memif_queue *queue = &queues->each[queues->count++];
	struct memif_ring *ring = (struct memif_ring *)at;

	*queue = (struct memif_queue){ .ring = ring,
				       .ours = connection->is_client ? &ring->head : &ring->tail,
				       .theirs = connection->is_client ? &ring->tail : &ring->head,
				       .slots = 1U << log_slots,
				       .interrupt = interrupt };
	return queue;
}

static int lay_out(struct memif_connection *connection, unsigned int rings, unsigned int log_slots,
		   size_t ring_stride)
{
	uint8_t *region = connection->regions[0].bytes;
	uint32_t buffers = (1 + 2 * rings) * ring_stride;

	/*
	 * The queues that a server of DPDK's has beyond our rings all use offset 0. So the ring
	 * there is a spare one, which stays empty.
	 */
	((struct memif_ring *)region)->flags = MEMIF_NO_INTERRUPTS;
	for (unsigned int i = 0; i < 2 * rings; i++) {
		int interrupt = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

		if (interrupt < 0)
			return -errno;
		struct memif_queue *queue =
			add_queue(connection, i < rings ? &connection->send : &connection->receive,
				  region + (1 + i) * ring_stride, log_slots, interrupt);

		queue->first_buffer = buffers + (i << log_slots) * connection->buffer_stride;
		queue->ring->cookie = MEMIF_COOKIE;
		for (uint16_t slot = 0; slot < queue->slots; slot++)
			memif_describe_own(connection, queue, slot, connection->buffer_bytes);
	}
	return 0;
}

int memif_connection_build(struct memif_connection *connection, unsigned int rings,
			   unsigned int log_slots, uint32_t buffer_bytes)
{
	size_t ring_stride = RTE_ALIGN_CEIL(ring_bytes(log_slots), RTE_CACHE_LINE_SIZE);

	connection->buffer_bytes = buffer_bytes;
	/* An odd number of lines spreads short frames over all the sets of a cache. */
	connection->buffer_stride =
		RTE_ALIGN_CEIL(buffer_bytes, RTE_CACHE_LINE_SIZE) | RTE_CACHE_LINE_SIZE;
	uint64_t length = (1 + 2 * rings) * ring_stride +
			  ((uint64_t)2 * rings << log_slots) * connection->buffer_stride;

	if (length > UINT32_MAX)
		return -EOVERFLOW;
	if (!ulimit_allows_file(length))
		return -EFBIG;
	int fd = memfd_create("sluice-memif", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	int error = ftruncate(fd, (off_t)length) == 0 &&
				    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0 &&
				    map_region(connection, fd, length)
			    ? lay_out(connection, rings, log_slots, ring_stride)
			    : -errno;

	if (error == 0)
		return fd;
	close(fd);
	return error;
}

static bool is_on(int fd, unsigned long file_system)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 && (unsigned long)status.f_type == file_system;
}

/* Memory that can shrink, or huge pages that can run out, would end us with SIGBUS. */
static bool is_safe_to_map(int fd, uint64_t length)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && is_on(fd, TMPFS_MAGIC) &&
	       fstat(fd, &status) == 0 && length <= (uint64_t)status.st_size;
}

const char *memif_connection_add_region(struct memif_connection *connection,
					const struct memif_message *message, int fd)
{
	const char *refusal = NULL;

	if (fd < 0)
		return "a region came without its descriptor, or ulimit -n is too low";
	if (message->region.index != connection->region_count ||
	    connection->region_count == MEMIF_MAX_REGIONS)
		refusal = "a region is out of order";
	else if (!is_safe_to_map(fd, message->region.bytes))
		refusal = "a region is no sealed memfd of its size: turn zero-copy off";
	/* A descriptor's offset reaches no further. */
	else if (!map_region(connection, fd, RTE_MIN(message->region.bytes, (uint64_t)UINT32_MAX)))
		refusal = "a region cannot be mapped";
	close(fd);
	return refusal;
}

static bool lies_in_a_region(const struct memif_connection *connection,
			     const struct memif_message *message)
{
	return message->ring.region < connection->region_count &&
	       message->ring.log_slots <= MEMIF_MAX_LOG_SLOTS &&
	       message->ring.offset % _Alignof(struct memif_ring) == 0 &&
	       message->ring.offset + (uint64_t)ring_bytes(message->ring.log_slots) <=
		       connection->regions[message->ring.region].length;
}

const char *memif_connection_add_ring(struct memif_connection *connection,
				      const struct memif_message *message, int fd)
{
	struct memif_queues *queues = message->ring.flags & MEMIF_RING_TO_SERVER
					      ? &connection->receive
					      : &connection->send;
	const char *refusal = NULL;

	if (fd < 0)
		return "a ring came without its descriptor, or ulimit -n is too low";
	if (message->ring.index != queues->count || queues->count == MEMIF_MAX_RINGS)
		refusal = "a ring is out of order";
	else if (!lies_in_a_region(connection, message) || message->ring.private_header_bytes != 0)
		refusal = "a ring does not fit its region, or has private headers";
	/* Writing to a pipe or a file could raise a signal. */
	else if (!is_on(fd, ANON_INODE_FS_MAGIC) || fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
		refusal = "a ring's interrupt is no eventfd";
	if (refusal != NULL) {
		close(fd);
		return refusal;
	}
	struct memif_queue *queue =
		add_queue(connection, queues,
			  connection->regions[message->ring.region].bytes + message->ring.offset,
			  message->ring.log_slots, fd);

	return queue->ring->cookie == MEMIF_COOKIE ? NULL : "a ring has the wrong cookie";
}

const char *memif_connection_start(struct memif_connection *connection)
{
	if (connection->send.count == 0 || connection->receive.count == 0)
		return "there must be a ring each way";
	for (unsigned int i = 0; i < connection->receive.count; i++) {
		struct memif_queue *queue = &connection->receive.each[i];

		__atomic_store_n(&queue->ring->flags, MEMIF_NO_INTERRUPTS, __ATOMIC_RELAXED);
		if (connection->is_client)
			__atomic_store_n(queue->ours, queue->slots, __ATOMIC_RELEASE);
	}
	return NULL;
}
