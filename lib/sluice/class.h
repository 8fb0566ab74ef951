/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the device class share. No other folder sees it. */
#ifndef SLUICE_CLASS_H
#define SLUICE_CLASS_H

#include "locked.h"
#include "sluice_driver.h"
#include "sluice_internal.h"

#define CLASS_REMOTE_ACCESS \
	(SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ | SLUICE_ACCESS_REMOTE_ATOMIC | \
	 SLUICE_FLUSH_ACCESS)
#define CLASS_SMALLEST_PAGE 4096u

/* For a part of a function. LOCKED(&device->lock) serves to its end. */
static inline void class_lock(struct sluice_device *device)
{
	pthread_mutex_lock(&device->lock);
}

/* Gives back its second argument, so that it can wrap the call that needed the lock. */
static inline int class_unlock(struct sluice_device *device, int result)
{
	pthread_mutex_unlock(&device->lock);
	return result;
}

/* Gives -EOPNOTSUPP if something is wanted that needs a capability which the device lacks. */
#define CLASS_NEED(device, wanted, capability) class_need(device, wanted, capability, #capability)
int class_need(const struct sluice_device *device, bool wanted, uint64_t capability,
	       const char *name);
/* Checks rights against those that the object knows and those that the device has. */
int class_check_access(const struct sluice_device *device, uint32_t access, uint32_t known);
int class_check_qp_access(const struct sluice_device *device, uint32_t access);

/* Checks ip= too, so that a mistyped address does not cost a bring-up. */
int class_read_address_arguments(struct devargs *args, struct address_defaults *defaults);
/* Checks that the address at this index exists and can reach a peer. */
int class_check_peer(const struct sluice_device *device, unsigned int index,
		     const struct sluice_gid *gid, const uint8_t *mac);
int class_check_address(const struct sluice_device *device, unsigned int index);
/* False if a local link gives this MAC no IPv4 address. */
bool class_local_ipv4_of(const uint8_t mac[6], struct sluice_gid *gid);
/* Adds the ip= arguments, or else the addresses that follow from the MAC. */
int class_add_first_addresses(struct sluice_device *device, struct devargs *args);

/* With the lock held, and attributes that have been checked. */
int class_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr, struct sluice_ah **ah);

/* Whether something on this CQ's share may join the users of an object. */
int class_check_claim(const char *what, const struct share_claim *claim,
		      const struct sluice_cq *cq);
int class_check_xrcd(const struct sluice_device *device, const struct sluice_xrcd *xrcd,
		     const struct sluice_cq *cq);
/* For the CQ that receives from an SRQ complete on. */
int class_check_srq_cq(const struct sluice_cq *cq);
void class_count_claim(struct share_claim *claim, const struct sluice_cq *cq, int change);

/* Counts a CQ in or out, with the lock held. Takes NULL. */
void class_notifier_count(struct sluice_notifier *notifier, uint32_t share, int change);

/* Without the lock. Removing waits for a command that is reading the device. */
void class_telemetry_add(struct sluice_device *device);
void class_telemetry_remove(struct sluice_device *device);

const char *class_qp_state_name(enum sluice_qp_state state);
/* The rights that mean something on its transport. */
uint32_t class_qp_rights(const struct sluice_qp *qp);
/* Takes a new QP to the state that it starts in. */
int class_qp_start(struct sluice_qp *qp);

#endif
