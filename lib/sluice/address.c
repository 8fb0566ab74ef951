/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's IP addresses. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "class.h"

#define IPV4_OFFSET 12
#define IPV4_BITS 32
#define IPV6_BITS 128
#define LINK_LOCAL_PREFIX 64

static const uint8_t ipv4_mapped[IPV4_OFFSET] = { [10] = 0xff, [11] = 0xff };

bool class_gid_is_ipv4(const struct sluice_gid *gid)
{
	return memcmp(gid->bytes, ipv4_mapped, sizeof(ipv4_mapped)) == 0;
}

bool class_gid_is_unicast(const struct sluice_gid *gid)
{
	static const struct sluice_gid unspecified;

	if (class_gid_is_ipv4(gid))
		return gid->bytes[IPV4_OFFSET] != 0 && (gid->bytes[IPV4_OFFSET] & 0xf0) != 0xe0 &&
		       memcmp(gid->bytes + IPV4_OFFSET, "\xff\xff\xff\xff", 4) != 0;
	return gid->bytes[0] != 0xff && memcmp(gid, &unspecified, sizeof(*gid)) != 0;
}

/* Returns the width of the address as it was written, or 0. */
static unsigned int parse_host(const char *text, size_t length, struct sluice_gid *gid)
{
	char host[SLUICE_GID_TEXT_BYTES];

	if (length >= sizeof(host))
		return 0;
	(void)snprintf(host, sizeof(host), "%.*s", (int)length, text);
	memcpy(gid->bytes, ipv4_mapped, sizeof(ipv4_mapped));
	if (inet_pton(AF_INET, host, gid->bytes + IPV4_OFFSET) == 1)
		return IPV4_BITS;
	if (inet_pton(AF_INET6, host, gid->bytes) == 1)
		return class_gid_is_ipv4(gid) ? IPV4_BITS : IPV6_BITS;
	return 0;
}

int class_parse_address(const char *text, struct port_address *address)
{
	size_t length = strcspn(text, "/");
	unsigned long bits = parse_host(text, length, &address->gid);
	unsigned long prefix = bits;

	if (bits == 0)
		return FAIL(
			EINVAL,
			"\"%s\" is not an IP address: write it as 192.0.2.1/24 or 2001:db8::1/64",
			text);
	if (text[length] == '/') {
		char *end;

		prefix = strtoul(text + length + 1, &end, 10);
		if (!isdigit((unsigned char)text[length + 1]) || *end != '\0' || prefix > bits)
			return FAIL(EINVAL,
				    "\"%s\" has a bad prefix: give 0 to %lu after the slash", text,
				    bits);
	}
	address->prefix = prefix;
	address->valid = true;
	address->users = 0;
	return 0;
}

int sluice_gid_parse(const char *text, struct sluice_gid *gid)
{
	struct port_address address;

	if (text == NULL || gid == NULL)
		return FAIL_NULL("text and gid");
	int error = class_parse_address(text, &address);

	if (error == 0)
		*gid = address.gid;
	return error;
}

char *sluice_gid_format(const struct sluice_gid *gid, char text[SLUICE_GID_TEXT_BYTES])
{
	if (class_gid_is_ipv4(gid))
		inet_ntop(AF_INET, gid->bytes + IPV4_OFFSET, text, SLUICE_GID_TEXT_BYTES);
	else
		inet_ntop(AF_INET6, gid->bytes, text, SLUICE_GID_TEXT_BYTES);
	return text;
}

static int add_address(struct sluice_device *device, const struct port_address *address)
{
	uint64_t family = class_gid_is_ipv4(&address->gid) ? SLUICE_CAP_IPV4 : SLUICE_CAP_IPV6;
	char text[SLUICE_GID_TEXT_BYTES];
	int index = -1;

	sluice_gid_format(&address->gid, text);
	if (!class_gid_is_unicast(&address->gid))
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
	int error = device->ops->address_set(device, index, &address->gid);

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
	int error = class_parse_address(address, &parsed);

	if (error != 0)
		return error;
	class_lock(device);
	return class_unlock(device, add_address(device, &parsed));
}

/* fe80::/64 with the modified EUI-64 of RFC 4291. */
static int add_link_local_address(struct sluice_device *device)
{
	const uint8_t *mac = device->attr.mac;
	struct port_address address = {
		.gid.bytes = { 0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe, mac[3],
			       mac[4], mac[5] },
		.prefix = LINK_LOCAL_PREFIX,
		.valid = true,
	};

	return add_address(device, &address);
}

int class_add_first_addresses(struct sluice_device *device, struct devargs *args)
{
	const char *text;

	if (devargs_text(args, "ip") == NULL)
		return add_link_local_address(device);
	for (unsigned int n = 0; (text = devargs_nth_text(args, "ip", n)) != NULL; n++) {
		int index = sluice_address_add(device, text);

		if (index < 0)
			return index;
	}
	return 0;
}

bool class_has_address(const struct sluice_device *device, unsigned int index)
{
	return index < device->attr.max_addresses && device->addresses[index].valid;
}

static int remove_address(struct sluice_device *device, unsigned int index)
{
	if (!class_has_address(device, index))
		return FAIL(ENOENT, "%s has no address at index %u", device->attr.name, index);
	if (device->addresses[index].users != 0)
		return FAIL(EBUSY, "%u QPs send from address %u: destroy them first",
			    device->addresses[index].users, index);
	int error = device->ops->address_set(device, index, NULL);

	if (error == 0)
		device->addresses[index].valid = false;
	return error;
}

int sluice_address_remove(struct sluice_device *device, unsigned int index)
{
	if (device == NULL)
		return FAIL_NULL("device");
	class_lock(device);
	return class_unlock(device, remove_address(device, index));
}

int sluice_address_query(struct sluice_device *device, unsigned int index, struct sluice_gid *gid)
{
	if (device == NULL || gid == NULL)
		return FAIL_NULL("device and gid");
	class_lock(device);
	if (!class_has_address(device, index))
		return class_unlock(device, -ENOENT);
	*gid = device->addresses[index].gid;
	return class_unlock(device, 0);
}
