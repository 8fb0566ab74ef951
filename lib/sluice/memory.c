/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and memory regions. */
#include <inttypes.h>

#include "class.h"

#define REMOTE_CHANGES (SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_ATOMIC)

int sluice_pd_create(struct sluice_device *device, struct sluice_pd **pd)
{
	if (device == NULL || pd == NULL)
		return FAIL_NULL("device and pd");
	class_lock(device);
	int error = device->ops->pd_create(device, pd);

	if (error == 0) {
		(*pd)->device = device;
		device->pds++;
	}
	return class_unlock(device, error);
}

int sluice_pd_destroy(struct sluice_pd *pd)
{
	if (pd == NULL)
		return 0;
	struct sluice_device *device = pd->device;
	int error;

	class_lock(device);
	if (pd->mrs != 0 || pd->qps != 0 || pd->others != 0)
		error = FAIL(EBUSY,
			     "the PD still has %u regions, %u QPs and %u other objects: destroy "
			     "them first",
			     pd->mrs, pd->qps, pd->others);
	else
		error = device->ops->pd_destroy(pd);
	if (error == 0)
		device->pds--;
	return class_unlock(device, error);
}

struct sluice_device *sluice_pd_device(const struct sluice_pd *pd)
{
	return pd->device;
}

uint32_t sluice_pd_lkey(const struct sluice_pd *pd)
{
	return pd->lkey;
}

static uint32_t with_implied(uint32_t access)
{
	return (access & REMOTE_CHANGES) != 0 ? access | SLUICE_ACCESS_LOCAL_WRITE : access;
}

static int check_region_access(const struct sluice_device *device, uint32_t access)
{
	int error =
		class_check_access(device, access,
				   SLUICE_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_WINDOW_BIND |
					   SLUICE_ACCESS_RELAXED_ORDERING | CLASS_REMOTE_ACCESS);

	if (error != 0)
		return error;
	return CLASS_NEED(device, access & SLUICE_ACCESS_WINDOW_BIND, SLUICE_CAP_WINDOWS);
}

int sluice_mr_register(struct sluice_pd *pd, void *address, size_t length, uint32_t access,
		       struct sluice_mr **mr)
{
	return sluice_mr_register_at(pd, address, length, (uintptr_t)address, access, mr);
}

int sluice_mr_register_at(struct sluice_pd *pd, void *address, size_t length, uint64_t iova,
			  uint32_t access, struct sluice_mr **mr)
{
	if (pd == NULL || mr == NULL)
		return FAIL_NULL("pd and mr");
	struct sluice_device *device = pd->device;
	int error = check_region_access(device, access);

	if (error != 0)
		return error;
	if (length == 0)
		return FAIL(EINVAL, "a region cannot be empty; an empty request needs no region");
	if (length > INTPTR_MAX || (uintptr_t)address > INTPTR_MAX - length)
		return FAIL(EFAULT, "%zu bytes at %p pass the end of memory: check the length",
			    length, address);
	if ((iova ^ (uintptr_t)address) % CLASS_SMALLEST_PAGE != 0 || iova > UINT64_MAX - length)
		return FAIL(EINVAL,
			    "iova %#" PRIx64
			    " cannot name %zu bytes at %p: give it the same offset "
			    "in a page, and room for them",
			    iova, length, address);
	access = with_implied(access);
	error = device->ops->mr_register(pd, address, length, iova, access, mr);
	if (error != 0)
		return error;
	(*mr)->pd = pd;
	(*mr)->address = iova;
	(*mr)->length = length;
	(*mr)->access = access;
	class_lock(device);
	pd->mrs++;
	return class_unlock(device, 0);
}

int sluice_mr_set_access(struct sluice_mr *mr, uint32_t access)
{
	if (mr == NULL)
		return FAIL_NULL("mr");
	struct sluice_device *device = mr->pd->device;
	int error = check_region_access(device, access);

	if (error == 0)
		error = CLASS_NEED(device, true, SLUICE_CAP_SOFTWARE);
	if (error != 0)
		return error;
	if (mr->max_pages != 0)
		return FAIL(EINVAL,
			    "a fast region has the rights of its registration: post another");
	access = with_implied(access);
	class_lock(device);
	if (((access ^ mr->access) & ~(REMOTE_CHANGES | SLUICE_ACCESS_REMOTE_READ)) != 0)
		error = FAIL(EINVAL,
			     "only REMOTE rights can change, and not %#x to %#x: register it again",
			     mr->access, access);
	else
		error = device->ops->mr_set_access(mr, access);
	if (error == 0)
		mr->access = access;
	return class_unlock(device, error);
}

int sluice_mr_deregister(struct sluice_mr *mr)
{
	if (mr == NULL)
		return 0;
	struct sluice_pd *pd = mr->pd;
	int error = pd->device->ops->mr_deregister(mr);

	if (error != 0)
		return error;
	class_lock(pd->device);
	pd->mrs--;
	return class_unlock(pd->device, 0);
}

void sluice_mr_forget_range(const void *address, size_t length)
{
	driver_ops.forget_range(address, length);
}

static int check_persistent(const struct sluice_mr *mr)
{
	if (mr == NULL)
		return FAIL_NULL("mr");
	if ((mr->access & SLUICE_ACCESS_FLUSH_PERSISTENCE) == 0)
		return FAIL(EINVAL, "the region has no syncs: register it for persistence");
	return 0;
}

int sluice_mr_start_sync_thread(struct sluice_mr *mr)
{
	int error = check_persistent(mr);

	return error != 0 ? error : mr->pd->device->ops->start_sync_thread(mr);
}

int sluice_mr_serve_sync(struct sluice_mr *mr, int timeout_ms)
{
	int error = check_persistent(mr);

	return error != 0 ? error : mr->pd->device->ops->serve_sync(mr, timeout_ms);
}

uint32_t sluice_mr_lkey(const struct sluice_mr *mr)
{
	return mr->lkey;
}

uint32_t sluice_mr_rkey(const struct sluice_mr *mr)
{
	return mr->rkey;
}
