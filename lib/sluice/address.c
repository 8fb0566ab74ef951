/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's IP addresses. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ether.h>

#include "class.h"

#define IPV4_BITS 32
#define LINK_LOCAL_PREFIX 64
#define LOOPBACK_PREFIX 8
#define MAX_VLAN 4094u

/* Returns the width of the address as it was written, or 0. */
static unsigned int parse_host(const char *text, size_t length, struct sluice_gid *gid)
{
	char host[SLUICE_GID_TEXT_BYTES];

	if (length >= sizeof(host))
		return 0;
	(void)snprintf(host, sizeof(host), "%.*s", (int)length, text);
	*gid = gid_of_address(&(in_addr_t){ INADDR_ANY }, GID_IPV4_BYTES);
	if (inet_pton(AF_INET, host, gid->bytes + GID_IPV4_OFFSET) == 1)
		return IPV4_BITS;
	if (inet_pton(AF_INET6, host, gid->bytes) == 1)
		return gid_is_ipv4(gid) ? IPV4_BITS : GID_BITS;
	return 0;
}

/* Reads the number that follows the mark at *text, and moves past it. */
static bool parse_suffix(const char **text, unsigned long most, unsigned long *value)
{
	char *end;

	if (!isdigit((unsigned char)(*text)[1]))
		return false;
	*value = strtoul(*text + 1, &end, 10);
	*text = end;
	return *value <= most;
}

static int parse_address(const char *text, unsigned long vlan, struct port_address *address)
{
	const char *rest = text + strcspn(text, "/@");
	unsigned long bits = parse_host(text, rest - text, &address->gid);
	unsigned long prefix = bits;

	if (bits == 0)
		return FAIL(
			EINVAL,
			"\"%s\" is not an IP address: write it as 192.0.2.1/24 or 2001:db8::1/64",
			text);
	if (*rest == '/' &&
	    (!parse_suffix(&rest, bits, &prefix) || (*rest != '\0' && *rest != '@')))
		return FAIL(EINVAL, "\"%s\" has a bad prefix: give 0 to %lu after the slash", text,
			    bits);
	if (*rest == '@' && (!parse_suffix(&rest, MAX_VLAN, &vlan) || *rest != '\0'))
		return FAIL(EINVAL,
			    "\"%s\" has a bad VLAN: end it with @1 to @%u, or @0 for no tag", text,
			    MAX_VLAN);
	address->vlan = vlan;
	address->prefix = prefix;
	address->valid = true;
	address->users = 0;
	return 0;
}

int class_read_address_arguments(struct devargs *args, struct address_defaults *defaults)
{
	struct port_address address;
	const char *text;

	*defaults = (struct address_defaults){ .vlan = 0 };
	devargs_number(args, "vlan", 0, MAX_VLAN, &defaults->vlan);
	for (unsigned int n = 0; (text = devargs_nth_text(args, "ip", n)) != NULL; n++) {
		if (parse_address(text, 0, &address) != 0)
			return -EINVAL;
	}
	while ((text = devargs_nth_text(args, "gateway", defaults->gateway_count)) != NULL) {
		if (parse_host(text, strlen(text), &address.gid) == 0 ||
		    !gid_is_unicast(&address.gid))
			return FAIL(EINVAL, "gateway=%s: give a unicast IP address, with no prefix",
				    text);
		if (defaults->gateway_count == SLUICE_MAX_GATEWAYS)
			return FAIL(EINVAL, "gateway=%s: give at most %d gateways", text,
				    SLUICE_MAX_GATEWAYS);
		defaults->gateways[defaults->gateway_count++] = address.gid;
	}
	return 0;
}

int sluice_gid_parse(const char *text, struct sluice_gid *gid)
{
	struct port_address address;

	if (text == NULL || gid == NULL)
		return FAIL_NULL("text and gid");
	int error = parse_address(text, 0, &address);

	if (error == 0)
		*gid = address.gid;
	return error;
}

char *sluice_gid_format(const struct sluice_gid *gid, char text[SLUICE_GID_TEXT_BYTES])
{
	if (gid_is_ipv4(gid))
		inet_ntop(AF_INET, gid->bytes + GID_IPV4_OFFSET, text, SLUICE_GID_TEXT_BYTES);
	else
		inet_ntop(AF_INET6, gid->bytes, text, SLUICE_GID_TEXT_BYTES);
	return text;
}

static int add_address(struct sluice_device *device, const struct port_address *address)
{
	uint64_t family = gid_is_ipv4(&address->gid) ? SLUICE_CAP_IPV4 : SLUICE_CAP_IPV6;
	char text[SLUICE_GID_TEXT_BYTES];
	int index = -1;

	sluice_gid_format(&address->gid, text);
	if (!gid_is_unicast(&address->gid))
		return FAIL(EINVAL, "%s cannot be a port's address: give a unicast one", text);
	if ((device->attr.capabilities & family) == 0)
		return FAIL(EOPNOTSUPP, "%s cannot use %s: give it the other IP version",
			    device->attr.name, text);
	for (int i = (int)device->attr.max_addresses - 1; i >= 0; i--) {
		if (!device->addresses[i].valid)
			index = i;
		else if (memcmp(&device->addresses[i].gid, &address->gid, sizeof(address->gid)) ==
			 0)
			return FAIL(EEXIST, "%s already has %s: use index %d", device->attr.name,
				    text, i);
	}
	if (index < 0)
		return FAIL(ENOSPC,
			    "%s has all the %u addresses that it can hold: remove one first",
			    device->attr.name, device->attr.max_addresses);
	int error = device->ops->address_set(device, index, address);

	if (error != 0)
		return error;
	device->addresses[index] = *address;
	return index;
}

int sluice_address_add(struct sluice_device *device, const char *address)
{
	struct port_address parsed;

	if (device == NULL || address == NULL)
		return FAIL_NULL("device and address");
	int error = parse_address(address, device->address_defaults.vlan, &parsed);

	if (error != 0)
		return error;
	LOCKED(&device->lock);
	return add_address(device, &parsed);
}

bool class_local_ipv4_of(const uint8_t mac[6], struct sluice_gid *gid)
{
	*gid = (struct sluice_gid){ { [10] = 0xff, 0xff, IN_LOOPBACKNET, mac[3], mac[4], mac[5] } };
	return memcmp(mac, LOCAL_MAC_PREFIX, LOCAL_MAC_PREFIX_BYTES) == 0 && mac[3] != 0;
}

static int add_addresses_of_mac(struct sluice_device *device)
{
	struct port_address address = {
		.gid = gid_link_local_of(device->attr.mac),
		.vlan = device->address_defaults.vlan,
		.prefix = LINK_LOCAL_PREFIX,
		.valid = true,
	};
	int index = add_address(device, &address);

	address.prefix = LOOPBACK_PREFIX;
	if (index >= 0 && device->local_folder != NULL &&
	    class_local_ipv4_of(device->attr.mac, &address.gid))
		index = add_address(device, &address);
	return RTE_MIN(index, 0);
}

int class_add_first_addresses(struct sluice_device *device, struct devargs *args)
{
	const char *text;

	if (devargs_text(args, "ip") == NULL)
		return add_addresses_of_mac(device);
	for (unsigned int n = 0; (text = devargs_nth_text(args, "ip", n)) != NULL; n++) {
		int index = sluice_address_add(device, text);

		if (index < 0)
			return index;
	}
	return 0;
}

static bool has_address(const struct sluice_device *device, unsigned int index)
{
	return index < device->attr.max_addresses && device->addresses[index].valid;
}

int class_check_address(const struct sluice_device *device, unsigned int index)
{
	if (has_address(device, index))
		return 0;
	return FAIL(EINVAL, "%s has no address at index %u: see sluice_address_add()",
		    device->attr.name, index);
}

int class_check_peer(const struct sluice_device *device, unsigned int index,
		     const struct sluice_gid *gid, const uint8_t *mac)
{
	char ours[SLUICE_GID_TEXT_BYTES];
	char theirs[SLUICE_GID_TEXT_BYTES];
	struct rte_ether_addr ether;

	if (class_check_address(device, index) != 0)
		return -EINVAL;
	const struct sluice_gid *local = &device->addresses[index].gid;

	memcpy(&ether, mac, sizeof(ether));
	if (!gid_is_unicast(gid) || !rte_is_valid_assigned_ether_addr(&ether))
		return FAIL(EINVAL, "the peer needs a unicast IP address and MAC: pass on what "
				    "sluice_qp_endpoint() gave at its end");
	if (gid_is_ipv4(local) != gid_is_ipv4(gid))
		return FAIL(EINVAL,
			    "%s cannot reach %s: give both ends the same IP version, with ip= or "
			    "address_index",
			    sluice_gid_format(local, ours), sluice_gid_format(gid, theirs));
	return 0;
}

int sluice_address_remove(struct sluice_device *device, unsigned int index)
{
	if (device == NULL)
		return FAIL_NULL("device");
	LOCKED(&device->lock);
	if (!has_address(device, index))
		return FAIL(ENOENT, "%s has no address at index %u", device->attr.name, index);
	if (device->addresses[index].users != 0)
		return FAIL(EBUSY,
			    "%u QPs and address handles send from address %u: destroy them first",
			    device->addresses[index].users, index);
	int error = device->ops->address_set(device, index, NULL);

	if (error == 0)
		device->addresses[index].valid = false;
	return error;
}

static const struct sluice_gid *gateway_of(const struct address_defaults *defaults,
					   const struct port_address *address)
{
	const struct sluice_gid *first = NULL;

	for (uint32_t i = 0; i < defaults->gateway_count; i++) {
		const struct sluice_gid *gateway = &defaults->gateways[i];

		if (gid_is_ipv4(gateway) != gid_is_ipv4(&address->gid))
			continue;
		if (gid_share_prefix(&address->gid, gateway,
				     gid_prefix_bits(&address->gid, address->prefix)))
			return gateway;
		if (first == NULL)
			first = gateway;
	}
	return first;
}

int sluice_address_query_sized(struct sluice_device *device, unsigned int index,
			       struct sluice_address_attr *attr, size_t size)
{
	if (device == NULL || attr == NULL)
		return FAIL_NULL("device and attr");
	LOCKED(&device->lock);
	if (!has_address(device, index))
		return -ENOENT;
	const struct port_address *address = &device->addresses[index];
	const struct sluice_gid *gateway = gateway_of(&device->address_defaults, address);
	struct sluice_address_attr ours = { .gid = address->gid,
					    .vlan = address->vlan,
					    .prefix = address->prefix,
					    .has_gateway = gateway != NULL };

	if (gateway != NULL)
		ours.gateway = *gateway;
	copy_attr_out(attr, size, &ours, sizeof(ours));
	return 0;
}

int sluice_address_gid(struct sluice_device *device, unsigned int index, struct sluice_gid *gid)
{
	if (device == NULL || gid == NULL)
		return FAIL_NULL("device and gid");
	LOCKED(&device->lock);
	if (!has_address(device, index))
		return -ENOENT;
	*gid = device->addresses[index].gid;
	return 0;
}
