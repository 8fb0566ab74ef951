/* SPDX-License-Identifier: BSD-3-Clause */
/* FLUSH and ATOMIC WRITE, or a READ and a fenced WRITE where either device lacks them. */
#include <assert.h>
#include <stdlib.h>

#include <rte_malloc.h>

#include "sluice_internal.h"

#define CALLER_FLAGS (SLUICE_SEND_SIGNALED | SLUICE_SEND_FENCE)
#define UNSUITED_FLAGS (SLUICE_SEND_INLINE | SLUICE_SEND_SOLICITED)

static_assert(sizeof(struct sluice_flush_region) == 32, "peers of any release exchange it");

struct sluice_flusher {
	struct qp_reference sender;
	struct sluice_flush_region region;
	uint8_t placement;
	uint8_t flush_method;
	uint8_t atomic_write_method;
	/* For the fallback's READ. Nothing looks at it, so all of them share it. */
	uint8_t sink;
	uint8_t *dpdk_sink; /* in its place, if the device needs that */
	struct sluice_sge sink_buffer;
	struct sluice_mr *sink_mr;
};

static int check_placement(enum sluice_placement placement)
{
	if (placement == 0)
		return FAIL(EINVAL, "no placement is given: choose SLUICE_PLACEMENT_VISIBILITY or "
				    "SLUICE_PLACEMENT_PERSISTENCE");
	if (placement & ~(SLUICE_PLACEMENT_VISIBILITY | SLUICE_PLACEMENT_PERSISTENCE))
		return FAIL(EOPNOTSUPP, "placement %#x is unknown to this release", placement);
	return 0;
}

int sluice_flush_register(struct sluice_pd *pd, void *address, size_t length,
			  enum sluice_placement placement, struct sluice_mr **mr,
			  struct sluice_flush_region *region)
{
	uint32_t access = SLUICE_ACCESS_REMOTE_WRITE | SLUICE_ACCESS_REMOTE_READ;
	struct sluice_device_attr device;

	if (pd == NULL || mr == NULL || region == NULL)
		return FAIL_NULL("pd, mr and region");
	int error = check_placement(placement);

	if (error == 0)
		error = sluice_device_query(sluice_pd_device(pd), &device);
	if (error != 0)
		return error;
	if (device.capabilities & SLUICE_CAP_FLUSH_VISIBILITY)
		access |= SLUICE_ACCESS_FLUSH_VISIBILITY;
	if (placement & SLUICE_PLACEMENT_PERSISTENCE) {
		if (!(device.capabilities & SLUICE_CAP_FLUSH_PERSISTENCE))
			return FAIL(EOPNOTSUPP,
				    "device %s cannot make a peer's writes persistent: only an "
				    "in-process software HCA with profile=full can. Ask for "
				    "visibility, and msync() yourself",
				    device.name);
		access |= SLUICE_ACCESS_FLUSH_PERSISTENCE;
	}
	error = sluice_mr_register(pd, address, length, access, mr);
	if (error != 0)
		return error;
	*region = (struct sluice_flush_region){
		.address = (uintptr_t)address,
		.length = length,
		.rkey = sluice_mr_rkey(*mr),
		.access = access,
		.capabilities = endpoint_capabilities(device.capabilities),
	};
	return 0;
}

static int choose_for_persistence(struct sluice_flusher *flusher,
				  const struct sluice_device_attr *device)
{
	const struct sluice_flush_region *region = &flusher->region;

	if (!(device->capabilities & SLUICE_CAP_FLUSH_VISIBILITY))
		return FAIL(EOPNOTSUPP,
			    "device %s cannot send a FLUSH, and a READ makes nothing persistent: "
			    "ask for visibility, and ask the peer's program to msync()",
			    device->name);
	if (!(region->capabilities & SLUICE_ENDPOINT_FLUSH_PERSISTENCE))
		return FAIL(EOPNOTSUPP,
			    "the peer's device cannot make writes persistent: ask for visibility, "
			    "and ask the peer's program to msync()");
	if (!(region->access & SLUICE_ACCESS_FLUSH_PERSISTENCE))
		return FAIL(EACCES, "the peer's region is not persistent: its owner must register "
				    "a file mapping with SLUICE_PLACEMENT_PERSISTENCE");
	flusher->flush_method = SLUICE_OP_FLUSH;
	flusher->placement = SLUICE_PLACEMENT_PERSISTENCE;
	if (region->access & SLUICE_ACCESS_FLUSH_VISIBILITY)
		flusher->placement |= SLUICE_PLACEMENT_VISIBILITY;
	return 0;
}

static int choose_for_visibility(struct sluice_flusher *flusher,
				 const struct sluice_device_attr *device)
{
	const struct sluice_flush_region *region = &flusher->region;

	if ((device->capabilities & SLUICE_CAP_FLUSH_VISIBILITY) &&
	    (region->capabilities & SLUICE_ENDPOINT_FLUSH_VISIBILITY) &&
	    (region->access & SLUICE_ACCESS_FLUSH_VISIBILITY)) {
		flusher->flush_method = SLUICE_OP_FLUSH;
		flusher->placement = SLUICE_PLACEMENT_VISIBILITY;
		return 0;
	}
	if (!(region->access & SLUICE_ACCESS_REMOTE_READ))
		return FAIL(EACCES, "this flush must be a READ, which the peer's region does not "
				    "allow: its owner should use sluice_flush_register()");
	uint8_t *sink = &flusher->sink;

	if (class_needs_dpdk_memory(sluice_qp_device(flusher->sender.qp)))
		sink = flusher->dpdk_sink = rte_malloc(NULL, sizeof(*sink), 0);
	if (sink == NULL)
		return FAIL(ENOMEM, "no DPDK memory for a flusher: raise the EAL's -m");
	int error = sluice_mr_register(sluice_qp_pd(flusher->sender.qp), sink, sizeof(*sink),
				       SLUICE_ACCESS_LOCAL_WRITE, &flusher->sink_mr);

	if (error != 0)
		return error;
	flusher->flush_method = SLUICE_OP_READ;
	flusher->sink_buffer =
		(struct sluice_sge){ sink, sizeof(*sink), sluice_mr_lkey(flusher->sink_mr) };
	return 0;
}

int sluice_flusher_create(struct sluice_qp *qp, const struct sluice_flush_region *region,
			  enum sluice_placement placement, struct sluice_flusher **result)
{
	struct sluice_device_attr device;
	struct sluice_qp_attr attr;

	if (qp == NULL || region == NULL || result == NULL)
		return FAIL_NULL("qp, region and flusher");
	int error = check_placement(placement);

	if (error != 0)
		return error;
	int state = sluice_qp_query(qp, &attr, NULL);

	if (state < 0)
		return state;
	if (attr.transport != SLUICE_TRANSPORT_RC)
		return FAIL(EOPNOTSUPP, "a flusher needs an RC QP");
	if (region->length == 0 || region->address + region->length < region->address ||
	    !(region->access & SLUICE_ACCESS_REMOTE_WRITE))
		return FAIL(EINVAL, "that describes no writable region: pass on what the peer got "
				    "from sluice_flush_register()");
	error = sluice_device_query(sluice_qp_device(qp), &device);
	if (error != 0)
		return error;
	struct sluice_flusher *flusher = malloc(sizeof(*flusher));

	if (flusher == NULL)
		return FAIL(ENOMEM, "no memory for a flusher");
	bool both_have_atomic_write = (device.capabilities & SLUICE_CAP_ATOMIC_WRITE) &&
				      (region->capabilities & SLUICE_ENDPOINT_ATOMIC_WRITE);

	*flusher = (struct sluice_flusher){
		.region = *region,
		.atomic_write_method =
			both_have_atomic_write ? SLUICE_OP_ATOMIC_WRITE : SLUICE_OP_WRITE,
	};
	class_qp_refer(&flusher->sender, qp);
	error = placement & SLUICE_PLACEMENT_PERSISTENCE ? choose_for_persistence(flusher, &device)
							 : choose_for_visibility(flusher, &device);
	if (error != 0)
		sluice_flusher_destroy(flusher);
	else
		*result = flusher;
	return error;
}

int sluice_flusher_destroy(struct sluice_flusher *flusher)
{
	if (flusher == NULL)
		return 0;
	int error = sluice_mr_deregister(flusher->sink_mr);

	if (error != 0)
		return error;
	class_qp_drop_reference(&flusher->sender);
	rte_free(flusher->dpdk_sink);
	free(flusher);
	return 0;
}

enum sluice_opcode sluice_flusher_flush_method(const struct sluice_flusher *flusher)
{
	return flusher->flush_method;
}

enum sluice_opcode sluice_flusher_atomic_write_method(const struct sluice_flusher *flusher)
{
	return flusher->atomic_write_method;
}

/* A READ would not notice a bad range, so both methods are held to it here. */
static int check_request(const struct sluice_flusher *flusher, uint64_t offset, uint64_t length,
			 uint16_t flags)
{
	if (offset > flusher->region.length || length > flusher->region.length - offset)
		return -ERANGE;
	if (flags & ~(CALLER_FLAGS | UNSUITED_FLAGS))
		return -EOPNOTSUPP;
	return flags & UNSUITED_FLAGS ? -EINVAL : 0;
}

static int post(const struct sluice_flusher *flusher, const struct sluice_send *request)
{
	struct sluice_qp *qp = flusher->sender.qp;
	int posted = qp != NULL ? sluice_post_send(qp, request, 1) : -ENOTCONN;

	return posted < 0 ? posted : 0;
}

static int post_flush(const struct sluice_flusher *flusher, uint64_t offset, uint64_t length,
		      enum sluice_selectivity selectivity, uint64_t id, uint16_t flags)
{
	struct sluice_send request = { .id = id,
				       .opcode = flusher->flush_method,
				       .flags = flags,
				       .remote_address = flusher->region.address + offset,
				       .rkey = flusher->region.rkey };
	int error = check_request(flusher, offset, length, flags);

	if (error != 0)
		return error;
	if (request.opcode == SLUICE_OP_FLUSH) {
		request.flush.length = selectivity == SLUICE_SELECT_RANGE ? length : 0;
		request.flush.placement = flusher->placement;
		request.flush.selectivity = selectivity;
	} else {
		/* A READ of nothing would not go to memory, and so would push no write. */
		request.remote_address += length;
		request.remote_address -= offset + length > 0;
		request.sges = &flusher->sink_buffer;
		request.sge_count = 1;
	}
	return post(flusher, &request);
}

int sluice_flush(struct sluice_flusher *flusher, uint64_t offset, uint64_t length, uint64_t id,
		 uint16_t flags)
{
	/* A FLUSH has 32 bits for its length. */
	return post_flush(flusher, offset, length,
			  length > UINT32_MAX ? SLUICE_SELECT_REGION : SLUICE_SELECT_RANGE, id,
			  flags);
}

int sluice_flush_all(struct sluice_flusher *flusher, uint64_t id, uint16_t flags)
{
	return post_flush(flusher, 0, flusher->region.length, SLUICE_SELECT_REGION, id, flags);
}

int sluice_atomic_write(struct sluice_flusher *flusher, uint64_t offset, uint64_t value,
			uint64_t id, uint16_t flags)
{
	struct sluice_sge buffer = { .address = &value, .length = sizeof(value) };
	struct sluice_send request = { .id = id,
				       .opcode = flusher->atomic_write_method,
				       .flags = flags,
				       .sges = &buffer,
				       .sge_count = 1,
				       .remote_address = flusher->region.address + offset,
				       .rkey = flusher->region.rkey };
	int error = check_request(flusher, offset, sizeof(value), flags);

	if (error != 0)
		return error;
	if (request.remote_address % sizeof(value) != 0)
		return -EINVAL;
	if (request.opcode == SLUICE_OP_WRITE)
		request.flags |= SLUICE_SEND_INLINE | SLUICE_SEND_FENCE;
	return post(flusher, &request);
}
