/* SPDX-License-Identifier: BSD-3-Clause */
/* Ordering between the CPU and a device that reads and writes its memory. */
#ifndef SLUICE_HW_BARRIER_H
#define SLUICE_HW_BARRIER_H

#include <stdint.h>

#include <rte_atomic.h>

/*
 * Ownership passes through one word: a doorbell record, or an owner byte. The release and acquire
 * order it for the software HCA, which is another CPU. The I/O barriers widen that to a PCI device,
 * and cost nothing on x86. On arm64 they are "dmb oshst" and "dmb oshld", as
 * udma_to_device_barrier() and udma_from_device_barrier() in rdma-core's util/udma_barrier.h.
 */

/* Hand over everything written so far by storing this big-endian word. */
static inline void hw_publish32(uint32_t *word, uint32_t value)
{
	rte_io_wmb();
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static inline void hw_publish8(uint8_t *byte, uint8_t value)
{
	rte_io_wmb();
	__atomic_store_n(byte, value, __ATOMIC_RELEASE);
}

/* Read what hw_publish32() stored, before anything that it hands over. */
static inline uint32_t hw_observe32(const uint32_t *word)
{
	uint32_t value = __atomic_load_n(word, __ATOMIC_ACQUIRE);

	rte_io_rmb();
	return value;
}

static inline uint8_t hw_observe8(const uint8_t *byte)
{
	uint8_t value = __atomic_load_n(byte, __ATOMIC_ACQUIRE);

	rte_io_rmb();
	return value;
}

/*
 * Memory writes so far reach the device before the register write that follows. VFIO maps a BAR
 * uncached, so this needs no mmio_flush_writes(), which rdma-core has for write-combining pages.
 */
static inline void hw_barrier_before_register(void)
{
	rte_io_wmb();
}

#endif
