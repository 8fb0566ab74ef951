/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The software HCA's front door: what a PCI slot gives a card. That is register accesses in, and
 * DMA and interrupts out. It also needs a CPU, which soft_share_run() lends it.
 */
#ifndef SLUICE_SOFT_HCA_H
#define SLUICE_SOFT_HCA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_byteorder.h>

#include "devargs.h"
#include "peer.h"

#define SOFT_BAR_BYTES (32u << 20)
#define SOFT_VECTORS 8
#define SOFT_MAX_SHARES 64

struct pollfd;
struct rte_mbuf;
struct soft_hca;
struct soft_share;
struct soft_standby;

struct soft_host {
	void *context;
	/*
	 * Returns where a bus address is in this process, or NULL if the access is not allowed, and
	 * may shorten *length to the part that is contiguous there. The answer is not kept past the
	 * call into the device that asked. Leave this NULL if bus addresses are this process's own.
	 */
	void *(*translate)(void *context, uint64_t iova, size_t *length, bool write);
	void (*interrupt)(void *context, uint16_t vector);
};

/* Reads its keys (doc/reference/devices.md), calls devargs_finish(), and starts the port. */
int soft_hca_create(struct devargs *args, const struct soft_host *host, struct soft_hca **hca);
void soft_hca_destroy(struct soft_hca *hca);
/* A function-level reset: every object goes, with no further DMA. The port stays up. */
void soft_hca_reset(struct soft_hca *hca);
/* Of the card that its profile imitates, or 0. */
uint16_t soft_hca_pci_device_id(const struct soft_hca *hca);

/* BAR0, in host byte order. Any offset and any value is safe, from any thread. */
uint32_t soft_hca_read32(struct soft_hca *hca, uint32_t offset);
void soft_hca_write32(struct soft_hca *hca, uint32_t offset, uint32_t value);
void soft_hca_write64(struct soft_hca *hca, uint32_t offset, uint64_t value);

/* For the library, which describes them. Any share will do. */
enum peer_state soft_share_peer_state(void *share, const uint8_t mac[6]);
uint64_t soft_share_peer_life(void *share, const uint8_t mac[6]);
int soft_share_serve_sync(void *share, uint32_t key, int timeout_ms);
int soft_share_start_sync_thread(void *share, uint32_t key);

/* A share is the part of the device that serves the queues of some UARs. */
unsigned int soft_hca_share_count(const struct soft_hca *hca);
struct soft_share *soft_hca_share(struct soft_hca *hca, unsigned int index);
struct soft_share *soft_hca_share_of_uar(struct soft_hca *hca, uint32_t uar);
int soft_hca_numa_node(const struct soft_hca *hca);
/* NULL unless it is on a local link. */
const char *soft_hca_local_folder(const struct soft_hca *hca);
bool soft_hca_shares_a_port(const struct soft_hca *hca);

/* The send doorbell of one of this share's UARs, without the address decoding. */
void soft_share_ring(struct soft_share *share, rte_be64_t control);
/* One bounded round of work, unless another thread is in this share. False if it was idle. */
bool soft_share_run(struct soft_share *share);

/* These do what sluice_sleep.h and sluice_port.h say. */
int soft_share_sleep_begin(struct soft_share *share, uint64_t *timeout_ns);
void soft_share_sleep_end(struct soft_share *share);
void soft_share_rouse(struct soft_share *share);
uint64_t soft_share_rounds(const struct soft_share *share);
uint16_t soft_share_take(struct soft_share *share, struct rte_mbuf **frames, uint16_t count,
			 bool copies_neighbours);

/* The thread that stands by. After a failure, destroy whatever it has set *standby to. */
int soft_standby_create(struct soft_hca *hca, bool with_thread, struct soft_standby **standby);
/* Takes NULL. After a failure the thread is still running. */
int soft_standby_destroy(struct soft_standby *standby);
/* These two do what sluice_sleep.h says. Any share will do. */
int soft_share_stand_by(void *share, struct pollfd *fds, unsigned int count, uint64_t timeout_ns,
			bool eager);
int soft_share_stop_standby(void *share);
/* Stops every standby thread and sends the ACKs that are owed, because DPDK is about to end. */
void soft_finish_devices(void);

#endif
