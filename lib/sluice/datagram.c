/* SPDX-License-Identifier: BSD-3-Clause */
/* Address handles, and the header that begins a datagram. */
#include <stdlib.h>
#include <string.h>

#include "class.h"
#include "ip_header.h"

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

/* Also fills in the group's MAC. */
static int check_group(const struct sluice_device *device, struct sluice_ah_attr *attr)
{
	static const uint8_t no_mac[sizeof(attr->mac)];
	uint8_t mac[sizeof(attr->mac)];
	char text[SLUICE_GID_TEXT_BYTES];

	gid_group_mac(&attr->gid, mac);
	if (CLASS_NEED(device, true, SLUICE_CAP_MULTICAST) != 0)
		return -EOPNOTSUPP;
	if (class_check_address(device, attr->address_index) != 0)
		return -EINVAL;
	sluice_gid_format(&attr->gid, text);
	if (gid_is_ipv4(&device->addresses[attr->address_index].gid) != gid_is_ipv4(&attr->gid))
		return FAIL(EINVAL,
			    "address %u cannot reach %s: give an address_index of its IP version",
			    attr->address_index, text);
	if (memcmp(attr->mac, no_mac, sizeof(mac)) != 0 && memcmp(attr->mac, mac, sizeof(mac)) != 0)
		return FAIL(EINVAL, "that is not the MAC of the group %s: leave mac zero", text);
	memcpy(attr->mac, mac, sizeof(mac));
	return 0;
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
	if (attr.traffic_class == 0)
		attr.traffic_class = pd->device->traffic_class;
	if (attr.service_level == 0)
		attr.service_level = pd->device->service_level;
	LOCKED(&pd->device->lock);
	if (CLASS_NEED(pd->device, true, SLUICE_CAP_UD) != 0)
		return -EOPNOTSUPP;
	error = gid_is_group(&attr.gid)
			? check_group(pd->device, &attr)
			: class_check_peer(pd->device, attr.address_index, &attr.gid, attr.mac);
	if (error == 0)
		error = check_limit("flow_label", attr.flow_label, MAX_FLOW_LABEL);
	if (error == 0)
		error = check_limit("service_level", attr.service_level, MAX_SERVICE_LEVEL);
	return error != 0 ? error : class_ah_create(pd, &attr, ah);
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

/* An IPv4 header fills the end of the GRH's room: see Linux's ib_get_rdma_header_version(). */
int sluice_grh_parse(const void *bytes, uint32_t flags, struct sluice_grh *grh)
{
	bool is_ipv4 = (flags & SLUICE_COMPLETION_IPV4) != 0;
	size_t skipped = is_ipv4 ? SLUICE_GRH_BYTES - IPV4_HEADER_BYTES : 0;

	if ((flags & SLUICE_COMPLETION_GRH) == 0)
		return -EINVAL;
	struct ip_header ip = ip_header_at((const uint8_t *)bytes + skipped, is_ipv4);

	*grh = (struct sluice_grh){ .flow_label = ip.flow_label,
				    .traffic_class = ip.traffic_class,
				    .hop_limit = ip.hop_limit };
	grh->source = gid_of_address(ip.source, ip.address_bytes);
	grh->destination = gid_of_address(ip.source + ip.address_bytes, ip.address_bytes);
	return 0;
}
