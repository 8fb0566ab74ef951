/* SPDX-License-Identifier: BSD-3-Clause */
/* GIDs. In RoCEv2 a GID is an IPv6 address, or an IPv4-mapped one (RFC 4291, section 2.5.5.2). */
#ifndef SLUICE_GID_H
#define SLUICE_GID_H

#include <stdbool.h>
#include <string.h>

#include <sluice_device.h>

#define SLUICE_MAX_ADDRESSES 256
#define GID_IPV4_OFFSET 12
#define GID_IPV4_BYTES 4
#define GID_BITS 128u

/* From the 4 or 16 bytes of an IP address. */
static inline struct sluice_gid gid_of_address(const void *address, size_t bytes)
{
	struct sluice_gid gid = { { [10] = 0xff, 0xff } };

	if (bytes == GID_IPV4_BYTES)
		memcpy(gid.bytes + GID_IPV4_OFFSET, address, GID_IPV4_BYTES);
	else
		memcpy(gid.bytes, address, sizeof(gid));
	return gid;
}

static inline bool gid_equal(const struct sluice_gid *a, const struct sluice_gid *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool gid_is_ipv4(const struct sluice_gid *gid)
{
	return memcmp(gid, "\0\0\0\0\0\0\0\0\0\0\xff\xff", GID_IPV4_OFFSET) == 0;
}

/* 0.0.0.0 or ::. */
static inline bool gid_is_unspecified(const struct sluice_gid *gid)
{
	static const struct sluice_gid zeros;
	size_t skipped = gid_is_ipv4(gid) ? GID_IPV4_OFFSET : 0;

	return memcmp(gid->bytes + skipped, &zeros, sizeof(zeros) - skipped) == 0;
}

static inline bool gid_is_group(const struct sluice_gid *gid)
{
	return gid_is_ipv4(gid) ? gid->bytes[GID_IPV4_OFFSET] >> 4 == 0xe : gid->bytes[0] == 0xff;
}

static inline bool gid_is_unicast(const struct sluice_gid *gid)
{
	const uint8_t *ipv4 = gid->bytes + GID_IPV4_OFFSET;

	if (gid_is_ipv4(gid) && (ipv4[0] == 0 || memcmp(ipv4, "\xff\xff\xff\xff", 4) == 0))
		return false;
	return !gid_is_group(gid) && !gid_is_unspecified(gid);
}

/* How many of a GID's bits a prefix covers that was written after this address. */
static inline unsigned int gid_prefix_bits(const struct sluice_gid *gid, unsigned int prefix)
{
	return prefix + (gid_is_ipv4(gid) ? 8 * GID_IPV4_OFFSET : 0);
}

static inline bool gid_share_prefix(const struct sluice_gid *a, const struct sluice_gid *b,
				    unsigned int bits)
{
	return memcmp(a, b, bits / 8) == 0 &&
	       (bits % 8 == 0 || (a->bytes[bits / 8] ^ b->bytes[bits / 8]) >> (8 - bits % 8) == 0);
}

/* fe80::/64 with the modified EUI-64 (RFC 4291, appendix A). */
static inline struct sluice_gid gid_link_local_of(const uint8_t mac[6])
{
	return (struct sluice_gid){ { 0xfe, 0x80, [8] = mac[0] ^ 2, mac[1], mac[2], 0xff, 0xfe,
				      mac[3], mac[4], mac[5] } };
}

/* Linux makes a RoCE port's GUID from the same EUI-64. It is in network byte order. */
static inline uint64_t guid_of_mac(const uint8_t mac[6])
{
	struct sluice_gid gid = gid_link_local_of(mac);
	uint64_t guid;

	memcpy(&guid, gid.bytes + sizeof(guid), sizeof(guid));
	return guid;
}

/* RFC 1112, section 6.4, and RFC 2464, section 7. For no group, false with mac untouched. */
static inline bool gid_group_mac(const struct sluice_gid *gid, uint8_t mac[6])
{
	const uint8_t *low = gid->bytes + GID_IPV4_OFFSET;
	const uint8_t ipv4[] = { 0x01, 0x00, 0x5e, low[1] & 0x7f, low[2], low[3] };
	const uint8_t ipv6[] = { 0x33, 0x33, low[0], low[1], low[2], low[3] };

	if (gid_is_group(gid))
		memcpy(mac, gid_is_ipv4(gid) ? ipv4 : ipv6, sizeof(ipv4));
	return gid_is_group(gid);
}

/* The index of this address of the device's, or of its first of the same IP version, or -1. */
static inline int gid_find_index(struct sluice_device *device, const struct sluice_gid *wanted,
				 bool exactly)
{
	struct sluice_gid gid;

	for (int index = 0; index < SLUICE_MAX_ADDRESSES; index++) {
		if (sluice_address_gid(device, index, &gid) == 0 &&
		    (exactly ? gid_equal(&gid, wanted) : gid_is_ipv4(&gid) == gid_is_ipv4(wanted)))
			return index;
	}
	return -1;
}

#endif
