/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Protection domains and memory regions. */
#ifndef SLUICE_MEMORY_H
#define SLUICE_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;
struct sluice_pd;
struct sluice_mr;

int sluice_pd_create(struct sluice_device *device, struct sluice_pd **pd);
int sluice_pd_destroy(struct sluice_pd *pd);
struct sluice_device *sluice_pd_device(const struct sluice_pd *pd);

/**
 * The PD's local DMA lkey, which every device has. With it a local buffer may be any memory from
 * DPDK's own heaps, mbufs among it, with no registration. It is never valid as an rkey.
 *
 * Nothing checks an address that goes with it: a bad one is a wild pointer.
 */
uint32_t sluice_pd_lkey(const struct sluice_pd *pd);

/** Rights of a region; a QP takes the remote ones. The device may always read a local buffer. */
enum sluice_access {
	SLUICE_ACCESS_LOCAL_WRITE = 1 << 0,
	SLUICE_ACCESS_REMOTE_WRITE = 1 << 1, /**< On a region, implies LOCAL_WRITE. */
	SLUICE_ACCESS_REMOTE_READ = 1 << 2,
	SLUICE_ACCESS_REMOTE_ATOMIC = 1 << 3, /**< On a region, implies LOCAL_WRITE. */
	/** A peer's FLUSH needs the right for each of its placements, on the region and the QP. */
	SLUICE_ACCESS_FLUSH_VISIBILITY = 1 << 4,
	/** A region with this must lie in a shared mapping of a file on a disk, or on DAX. */
	SLUICE_ACCESS_FLUSH_PERSISTENCE = 1 << 5,
	SLUICE_ACCESS_WINDOW_BIND = 1 << 6, /**< Windows may be bound to the region. */
	/**
	 * Not a right, but a hint that any device takes: a card may reorder its accesses to the
	 * region on the PCI bus. Only a completion then shows that a message has landed whole.
	 */
	SLUICE_ACCESS_RELAXED_ORDERING = 1 << 7,
};

/**
 * Registers any memory of this process: huge pages, heap, stack or a file mapping. Requests, local
 * and remote, name it by its address here.
 *
 * If some of it is unmapped or truncated before it is deregistered, a request for that part reaches
 * the pages that were registered, or fails with an access or protection error.
 * doc/reference/memory.md says what the software HCA does for this, and the few cases in which
 * Linux does not let it know.
 *
 * @return -EFAULT if it is not mapped, or not writable when the rights need that; -EOPNOTSUPP for
 *         a right that the device lacks; -EINVAL if it is to persist and cannot.
 */
int sluice_mr_register(struct sluice_pd *pd, void *address, size_t length, uint32_t access,
		       struct sluice_mr **mr);

/**
 * The same, but requests, local and remote, name its first byte by iova. That must have the
 * address's offset in a page of 4096 bytes, or the result is -EINVAL.
 */
int sluice_mr_register_at(struct sluice_pd *pd, void *address, size_t length, uint64_t iova,
			  uint32_t access, struct sluice_mr **mr);

/**
 * Replaces a region's rights, and keeps its keys. Only the REMOTE ones may differ. No other thread
 * may be posting a bind to it. Needs SLUICE_CAP_SOFTWARE.
 */
int sluice_mr_set_access(struct sluice_mr *mr, uint32_t access);

/** Once this returns, the device no longer touches the memory. */
int sluice_mr_deregister(struct sluice_mr *mr);

/**
 * For code that stands in for munmap(), as sluice-run does: says that these pages are about to go.
 * Once it returns, no region that exists now reaches their addresses through a software HCA. That
 * holds without the kernel's help, and while the unmapping is still under way.
 */
void sluice_mr_forget_range(const void *address, size_t length);

/**
 * Starts the thread that syncs a persistent region now, and not at a peer's first flush. It ends
 * with the region, takes no signals and may run on any CPU.
 */
int sluice_mr_start_sync_thread(struct sluice_mr *mr);

/**
 * Lends the calling thread instead: waits for a peer to flush a persistent region, and runs one
 * sync, which may take as long as the disk does. Stop calling it before the region is deregistered.
 *
 * If a flush waits 2 s for the next call, a thread of Sluice's stands in until that call comes.
 *
 * @return 1 after a sync, whose outcome goes to the peer; 0 if none was wanted in time.
 */
int sluice_mr_serve_sync(struct sluice_mr *mr, int timeout_ms);

uint32_t sluice_mr_lkey(const struct sluice_mr *mr);
uint32_t sluice_mr_rkey(const struct sluice_mr *mr);

#ifdef __cplusplus
}
#endif

#endif
