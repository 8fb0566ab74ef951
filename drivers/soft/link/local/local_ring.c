/* SPDX-License-Identifier: BSD-3-Clause */
#include "local_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_bitops.h>

#include "ulimits.h"

#define BESIDE_RECORDS (sizeof(struct local_ring) - LOCAL_RING_BYTES)

uint32_t local_ring_best_size(void)
{
	for (uint32_t bytes = LOCAL_RING_BYTES; bytes >= LOCAL_LEAST_RING_BYTES; bytes /= 2) {
		if (ulimit_allows_file(BESIDE_RECORDS + bytes))
			return bytes;
	}
	return 0;
}

int local_ring_make(void)
{
	uint32_t bytes = local_ring_best_size();

	if (bytes == 0)
		return -EFBIG;
	int fd = memfd_create("sluice-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)(BESIDE_RECORDS + bytes)) != 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
		int error = -errno;

		close(fd);
		return error;
	}
	return fd;
}

struct local_ring *local_ring_map(int fd, uint32_t *bytes)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || fstat(fd, &status) != 0)
		return NULL;
	uint64_t size = status.st_size - BESIDE_RECORDS;

	if ((seals & F_SEAL_SHRINK) == 0 || size < LOCAL_LEAST_RING_BYTES ||
	    size > LOCAL_RING_BYTES || !rte_is_power_of_2(size)) {
		errno = EPROTO;
		return NULL;
	}
	*bytes = size;
	void *ring =
		mmap(NULL, sizeof(struct local_ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return ring != MAP_FAILED ? ring : NULL;
}

void local_ring_unmap(struct local_ring *ring)
{
	if (ring != NULL)
		munmap(ring, sizeof(*ring));
}
