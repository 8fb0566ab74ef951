/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/local_ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int local_ring_make(void)
{
	int fd = memfd_create("sluice-link", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && (ftruncate(fd, sizeof(struct local_ring)) != 0 ||
			fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)) {
		close(fd);
		return -1;
	}
	return fd;
}

struct local_ring *local_ring_map(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;

	if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(fd, &status) != 0 ||
	    status.st_size != sizeof(struct local_ring))
		return NULL;
	void *ring =
		mmap(NULL, sizeof(struct local_ring), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return ring != MAP_FAILED ? ring : NULL;
}

void local_ring_unmap(struct local_ring *ring)
{
	if (ring != NULL)
		munmap(ring, sizeof(*ring));
}
