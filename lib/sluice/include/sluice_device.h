/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Devices, with their limits, addresses, clock and counters. */
#ifndef SLUICE_DEVICE_H
#define SLUICE_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;

/**
 * Opens a device and brings it up.
 *
 * @param spec  "soft" or a PCI address, then ",key=value" arguments, as in
 *              "soft,port=[net_af_packet0,iface=eth1],ip=192.0.2.1/24". doc/reference/devices.md
 * lists them.
 */
int sluice_device_open(const char *spec, struct sluice_device **device);

/**
 * Closes a device, or gives -EBUSY while it has any object. It works on a failed device too. Any
 * other error, such as -ENOSPC, means that it is closed and that a capture or a trace is cut short.
 */
int sluice_device_close(struct sluice_device *device);

/** A device that this machine has. */
struct sluice_device_entry {
	char name[32]; /**< What sluice_device_open() calls it. */
	char model[32];
	char obstacle[448]; /**< What would stop it opening and the remedy, or "". */
	uint64_t reserved[8];
};

/** Fills in up to capacity entries and returns how many devices there are. Needs no EAL. */
int sluice_device_list(struct sluice_device_entry *entries, unsigned int capacity);

#define SLUICE_CAP_RC (UINT64_C(1) << 0)
#define SLUICE_CAP_ATOMIC (UINT64_C(1) << 1)
#define SLUICE_CAP_TIMESTAMP (UINT64_C(1) << 2)
#define SLUICE_CAP_IPV4 (UINT64_C(1) << 3)
#define SLUICE_CAP_IPV6 (UINT64_C(1) << 4)
/** It shows itself to be the software HCA, and has its extensions. */
#define SLUICE_CAP_SOFTWARE (UINT64_C(1) << 5)
/**
 * It advances inside poll calls and sluice_device_progress(), and with progress=inline only there.
 */
#define SLUICE_CAP_INLINE_PROGRESS (UINT64_C(1) << 6)
/** WAIT, the enables, managed queues, and CQs that ignore overrun. */
#define SLUICE_CAP_CROSS_CHANNEL (UINT64_C(1) << 7)
/** It serves a FLUSH of this placement. A device with the first can send one of either. */
#define SLUICE_CAP_FLUSH_VISIBILITY (UINT64_C(1) << 8)
#define SLUICE_CAP_FLUSH_PERSISTENCE (UINT64_C(1) << 9)
#define SLUICE_CAP_ATOMIC_WRITE (UINT64_C(1) << 10)
#define SLUICE_CAP_UD (UINT64_C(1) << 11)
#define SLUICE_CAP_UC (UINT64_C(1) << 12)
/** Shared receive queues, with resizing and both their events. */
#define SLUICE_CAP_SRQ (UINT64_C(1) << 13)
#define SLUICE_CAP_XRC (UINT64_C(1) << 14)
/** Fast registration, local invalidation, and SEND and READ with invalidate. */
#define SLUICE_CAP_FAST_REGISTRATION (UINT64_C(1) << 15)
/** Memory windows of both types. */
#define SLUICE_CAP_WINDOWS (UINT64_C(1) << 16)
/** See sluice_dc.h. */
#define SLUICE_CAP_DC (UINT64_C(1) << 17)
#define SLUICE_CAP_DC_ATOMIC (UINT64_C(1) << 18)
/** See inline_receive_bytes in sluice_qp_attr. */
#define SLUICE_CAP_INLINE_RECEIVE (UINT64_C(1) << 19)
#define SLUICE_CAP_MULTICAST (UINT64_C(1) << 20)
#define SLUICE_CAP_BLOCK_MULTICAST_LOOPBACK (UINT64_C(1) << 21)
/** It spreads a QP group's datagrams by itself. Without this the library does. */
#define SLUICE_CAP_RSS (UINT64_C(1) << 22)
/** It says that a UD QP can send under another's number, as transmit children do. */
#define SLUICE_CAP_TSS (UINT64_C(1) << 23)
/** SLUICE_ACCESS_RELAXED_ORDERING has an effect. */
#define SLUICE_CAP_RELAXED_ORDERING (UINT64_C(1) << 24)

/** Groups of fields in sluice_device_attr. */
#define SLUICE_DEVICE_ATTR_IDENTITY (UINT64_C(1) << 0)
#define SLUICE_DEVICE_ATTR_LIMITS (UINT64_C(1) << 1)
#define SLUICE_DEVICE_ATTR_PORT (UINT64_C(1) << 2)
#define SLUICE_DEVICE_ATTR_CLOCK (UINT64_C(1) << 3)
#define SLUICE_DEVICE_ATTR_SRQ (UINT64_C(1) << 4)
#define SLUICE_DEVICE_ATTR_KEYS (UINT64_C(1) << 5)
#define SLUICE_DEVICE_ATTR_DC (UINT64_C(1) << 6)
#define SLUICE_DEVICE_ATTR_INLINE_RECEIVE (UINT64_C(1) << 7)
#define SLUICE_DEVICE_ATTR_GROUPS (UINT64_C(1) << 8)

struct sluice_device_attr {
	uint64_t valid;        /**< The SLUICE_DEVICE_ATTR_ groups that are filled in. */
	uint64_t capabilities; /**< SLUICE_CAP_ bits. */

	/* IDENTITY */
	char name[32];
	char model[32];
	char firmware[32];
	int32_t numa_node; /**< Or -1. */
	uint32_t shares;   /**< How many lcores can drive it side by side: see sluice_cq_attr. */

	/* LIMITS */
	uint64_t max_message_bytes;
	uint32_t max_pds;
	uint32_t max_mrs;
	uint32_t max_cqs;
	uint32_t max_qps;
	uint32_t max_cq_depth;
	uint32_t max_send_depth; /**< Of requests with one buffer. Larger ones take more room. */
	uint32_t max_recv_depth;
	uint32_t max_send_sges;
	uint32_t max_recv_sges;
	uint32_t max_inline_bytes;
	uint32_t max_initiator_depth; /**< READs and atomics that a QP may have in flight. */
	uint32_t max_responder_depth; /**< READs and atomics that a QP can serve at once. */

	/* PORT */
	uint32_t max_addresses;
	uint32_t mtu; /**< The largest RoCE MTU that the port carries now: 256 to 4096. */
	uint8_t mac[6];
	uint8_t link_up;
	uint8_t reserved;

	/* CLOCK */
	uint64_t timestamp_mask; /**< The bits of a timestamp that count. */
	uint64_t core_clock_khz;

	/* SRQ */
	uint32_t max_srqs;
	uint32_t max_srq_depth;
	uint32_t max_srq_sges;
	uint32_t max_xrcds;

	/* KEYS. Fast regions, windows and each PD's own key count toward max_mrs. */
	uint32_t max_fast_pages;
	uint32_t max_window_bytes;

	/* DC. Initiators and targets count toward max_qps. */
	uint32_t max_dc_initiator_depth; /**< READs and atomics that an initiator has in flight. */
	uint32_t max_dc_responder_depth; /**< Those that a target serves at once for each. */

	/* INLINE_RECEIVE */
	uint32_t max_inline_receive_bytes;

	/* GROUPS */
	uint32_t max_multicast_groups;
	uint32_t max_multicast_members; /**< QPs in one group. */
	uint32_t max_rss_table_size;    /**< And so the most receive children of a QP group. */
};

int sluice_device_query_sized(struct sluice_device *device, struct sluice_device_attr *attr,
			      size_t size);

static inline int sluice_device_query(struct sluice_device *device, struct sluice_device_attr *attr)
{
	return sluice_device_query_sized(device, attr, sizeof(*attr));
}

/** Waits for the link to come up, or gives -ETIMEDOUT. */
int sluice_device_await_link(struct sluice_device *device, int timeout_ms);

/**
 * Lets one share of a device with SLUICE_CAP_INLINE_PROGRESS work, as polling one of its CQs does.
 * On any other device it does nothing.
 */
void sluice_device_progress(struct sluice_device *device, unsigned int share);

/** An IPv6 address, or an IPv4 address as ::ffff:a.b.c.d. */
struct sluice_gid {
	uint8_t bytes[16];
};

#define SLUICE_GID_TEXT_BYTES 46

/** Reads an IPv4 or IPv6 address. A "/prefix" after it is checked and left out. */
int sluice_gid_parse(const char *text, struct sluice_gid *gid);
/** Writes the address to text, and returns text. */
char *sluice_gid_format(const struct sluice_gid *gid, char text[SLUICE_GID_TEXT_BYTES]);

/**
 * Gives the port another address, written ADDRESS[/PREFIX][@VLAN], and returns its index. The VLAN
 * is 1 to 4094, or 0 for no tag; the default is the device argument vlan=. The ip= device arguments
 * take the first indexes; without any, index 0 is the MAC's link-local address.
 */
int sluice_address_add(struct sluice_device *device, const char *address);
/** Gives -EBUSY while a QP or an address handle sends from it. */
int sluice_address_remove(struct sluice_device *device, unsigned int index);
/** Reads an address. Gives -ENOENT, and logs nothing, for an index that is not in use. */
int sluice_address_gid(struct sluice_device *device, unsigned int index, struct sluice_gid *gid);

struct sluice_address_attr {
	struct sluice_gid gid;
	/** The gateway= argument on this address's subnet, or else the first of its IP version. */
	struct sluice_gid gateway;
	uint16_t vlan;  /**< 0 for no tag. */
	uint8_t prefix; /**< As it was written: at most 32 for IPv4. */
	uint8_t has_gateway;
	uint32_t reserved;
};

int sluice_address_query_sized(struct sluice_device *device, unsigned int index,
			       struct sluice_address_attr *attr, size_t size);

/** As sluice_address_gid(), with all that is known of the address. */
static inline int sluice_address_query(struct sluice_device *device, unsigned int index,
				       struct sluice_address_attr *attr)
{
	return sluice_address_query_sized(device, index, attr, sizeof(*attr));
}

/** Reads the clock that stamps completions. */
int sluice_clock_read(struct sluice_device *device, uint64_t *ticks);
/** Converts a timestamp, or the difference between two. */
uint64_t sluice_clock_to_ns(const struct sluice_device *device, uint64_t ticks);

struct sluice_counter {
	char name[56];
	uint64_t value;
};

/** Fills in up to capacity counters and returns how many there are. doc/reference/devices.md lists
 * them. */
int sluice_device_counters(struct sluice_device *device, struct sluice_counter *counters,
			   unsigned int capacity);
/** Reads one counter, or gives -ENOENT if this device has none of that name. */
int sluice_device_counter(struct sluice_device *device, const char *name, uint64_t *value);

#ifdef __cplusplus
}
#endif

#endif
