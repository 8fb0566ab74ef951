/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and the header that begins a datagram. */
#include <stdlib.h>
#include <string.h>

#include <rte_ip.h>

#include "class.h"

#define IPV6_CLASS_SHIFT 20

int class_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr, struct sluice_ah **ah)
{
	int error = pd->device->ops->ah_create(pd, attr, ah);

	if (error != 0)
		return error;
	**ah = (struct sluice_ah){ .pd = pd, .address_index = attr->address_index };
	pd->others++;
	pd->device->addresses[attr->address_index].users++;
	return 0;
}

static int create(struct sluice_pd *pd, struct sluice_ah_attr *attr, struct sluice_ah **ah)
{
	struct sluice_device *device = pd->device;

	if (CLASS_NEED(device, true, SLUICE_CAP_UD) != 0)
		return -EOPNOTSUPP;
	int is_group = class_address_group(device, attr);

	if (is_group < 0)
		return is_group;
	if ((!is_group &&
	     class_check_peer(device, attr->address_index, &attr->gid, attr->mac) != 0) ||
	    check_limit("flow_label", attr->flow_label, MAX_FLOW_LABEL) != 0)
		return -EINVAL;
	return class_ah_create(pd, attr, ah);
}

int sluice_ah_create_sized(struct sluice_pd *pd, const struct sluice_ah_attr *given, size_t size,
			   struct sluice_ah **ah)
{
	struct sluice_ah_attr attr;

	if (pd == NULL || given == NULL || ah == NULL)
		return FAIL_NULL("pd, attr and ah");
	int error = copy_attr_in("sluice_ah_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	if (attr.hop_limit == 0)
		attr.hop_limit = DEFAULT_HOP_LIMIT;
	class_lock(pd->device);
	return class_unlock(pd->device, create(pd, &attr, ah));
}

int sluice_ah_destroy(struct sluice_ah *ah)
{
	if (ah == NULL)
		return 0;
	struct sluice_device *device = ah->pd->device;

	class_lock(device);
	ah->pd->others--;
	device->addresses[ah->address_index].users--;
	free(ah);
	return class_unlock(device, 0);
}

static struct sluice_gid mapped(rte_be32_t address)
{
	struct sluice_gid gid = { .bytes = { [10] = 0xff, [11] = 0xff } };

	memcpy(gid.bytes + sizeof(gid) - sizeof(address), &address, sizeof(address));
	return gid;
}

int sluice_grh_parse(const void *bytes, uint32_t flags, struct sluice_grh *grh)
{
	struct rte_ipv4_hdr ipv4;
	struct rte_ipv6_hdr ipv6;

	if ((flags & SLUICE_COMPLETION_GRH) == 0)
		return -EINVAL;
	if ((flags & SLUICE_COMPLETION_IPV4) != 0) {
		memcpy(&ipv4, (const uint8_t *)bytes + SLUICE_GRH_BYTES - sizeof(ipv4),
		       sizeof(ipv4));
		*grh = (struct sluice_grh){ .source = mapped(ipv4.src_addr),
					    .destination = mapped(ipv4.dst_addr),
					    .traffic_class = ipv4.type_of_service,
					    .hop_limit = ipv4.time_to_live };
		return 0;
	}
	memcpy(&ipv6, bytes, sizeof(ipv6));
	uint32_t word = rte_be_to_cpu_32(ipv6.vtc_flow);

	*grh = (struct sluice_grh){ .flow_label = word & MAX_FLOW_LABEL,
				    .traffic_class = (uint8_t)(word >> IPV6_CLASS_SHIFT),
				    .hop_limit = ipv6.hop_limits };
	memcpy(&grh->source, &ipv6.src_addr, sizeof(grh->source));
	memcpy(&grh->destination, &ipv6.dst_addr, sizeof(grh->destination));
	return 0;
}
