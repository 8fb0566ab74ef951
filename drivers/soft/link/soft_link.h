/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link is what carries a device's frames. This is its one operations table: a back end fills it
 * in, and the rest of the device knows nothing beyond it. link/loopback is the smallest example.
 */
#ifndef SLUICE_SOFT_LINK_H
#define SLUICE_SOFT_LINK_H

#include <stdbool.h>
#include <stdint.h>

#include "alarm.h"
#include "burst.h"
#include "counters.h"
#include "devargs.h"
#include "hw_cmd.h"
#include "interface.h"
#include "peer.h"
#include "silence.h"
#include "soft_hca.h"

/* Port MTUs are counted as HW_PORT_MTU_OVERHEAD says. */
#define LINK_MAX_MTU (4096 + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD)
#define LINK_SMALLEST_MTU (256 + HW_ROCE_OVERHEAD + HW_PORT_MTU_OVERHEAD)
#define LINK_STANDARD_MTU (RTE_ETHER_MTU + HW_PORT_MTU_OVERHEAD)
/* An mbuf's room: for the largest frame, and for drivers that round down to whole KiB. */
#define LINK_FRAME_BYTES 5120
#define LINK_MAX_GROUPS 1024
#define LINK_ADDRESSES 32 /* what set_address() may index */
#define LINK_NO_PORT UINT16_MAX

struct link {
	const struct link_ops *ops;
	uint16_t shares;
	uint32_t frames_per_share; /* mbufs that each may hold */
	bool was_given_mac;
	/* A back end's open() may change these. They start as suits a link in memory. */
	void *state;
	struct rte_ether_addr mac; /* what mac= gave, or a random one */
	uint16_t max_mtu;
	uint16_t default_mtu;
	int numa_node;
	struct rte_mempool *pool; /* made after open(), if that has not set it */
	const char *folder;       /* of a local link */
	uint16_t polled_port;     /* a DPDK port that it uses, and that must outlive the standby */
	bool has_path;            /* there may be a network beyond it, with a smaller MTU */
	bool is_promiscuous;      /* for good, since its filter knows another MAC */
	struct interface interface; /* of the kernel's, whose filter is then set for it */
	/* The rest is not for back ends to change. */
	bool takes_all_unicast;
	struct link_groups {
		uint32_t count; /* past the most, a group's frames come in with all multicast */
		struct rte_ether_addr macs[LINK_MAX_GROUPS];
		uint32_t users[LINK_MAX_GROUPS];
	} groups;
	struct link_end *ends[SOFT_MAX_SHARES];
};

/* One share's end of a link. A back end's own structure for it starts with this. */
struct link_end {
	struct link *link;
	unsigned int share;
	int sleep_fd; /* the alarm's, or what link_watch() made */
	struct alarm *alarm;
	struct soft_counters *counters;
	struct rte_mempool *pool;
	/* For must_wait(). */
	uint32_t congested; /* destinations */
	bool has_eased;     /* those who wait for one may be able to go on */
};

/* Only send() and receive() are required. Times are in TSC cycles. */
struct link_ops {
	const char *key;        /* the device argument that chooses this back end */
	const char *bare_value; /* what the key means with no value, if it may have none */
	const char *driver;     /* the DPDK driver that it replaces in port=[...] */
	const char *option;     /* an argument that it needs, and that no other takes */
	const char *usage;      /* the error if only one of `key` and `option` is given */
	size_t state_bytes;     /* link->state points to so many zeros, unless this is 0 */
	size_t end_bytes;       /* of its own structure for an end, which starts zeroed */

	/* `value` is the key's. Each close is called after a failed open too. */
	int (*open)(struct link *link, const char *value, struct devargs *args);
	void (*close)(struct link *link);
	int (*open_end)(struct link_end *end);
	void (*close_end)(struct link_end *end);

	/* The thread inside the share calls the operations from here to has_work(). */

	/* Returns how many frames it took. It frees those, and counts any that it drops. */
	unsigned int (*send)(struct link_end *end, struct rte_mbuf **frames, unsigned int count,
			     uint64_t now);
	/* Up to BURST_FRAMES frames, each in one mbuf. */
	unsigned int (*receive)(struct link_end *end, struct rte_mbuf **frames, uint64_t now);
	/* While end->congested: whether a sender should wait before it sends to this MAC. */
	bool (*must_wait)(const struct link_end *end, uint64_t destination, bool is_connected);
	/* Why nothing has come from this MAC, though it was due. By default, peer_state() tells. */
	enum silence (*judge_silence)(struct link_end *end, uint64_t mac, uint64_t since,
				      uint64_t now);
	/*
	 * To sleep, a thread sets the alarm, asks for wake-ups, looks at has_work(), and then waits
	 * for sleep_fd. Asking fences every waker, and may bring *until forward. It returns false
	 * if a wake-up may be missed all the same. By default it is link_fence_process(). Without
	 * has_work(), the sleeper only naps, and polls between.
	 */
	bool (*ask_for_wake_ups)(struct link_end *end, uint64_t now, uint64_t *until);
	bool (*has_work)(struct link_end *end, uint64_t now);

	/* Any thread may call these. A peer is dead only once this end has all that it sent. */
	enum peer_state (*peer_state)(struct link_end *end, const struct rte_ether_addr *mac);
	/* A number that changes when another device takes that MAC, or 0 if unknown. */
	uint64_t (*peer_life)(struct link_end *end, const struct rte_ether_addr *mac);
	/* If the program receives for the device, as sluice_port_take() describes. */
	uint16_t (*take)(struct link_end *end, struct rte_mbuf **frames, uint16_t count,
			 bool copies_neighbours);

	/* Commands call these, one at a time. By default a link is up, and has no known speed. */
	bool (*is_up)(const struct link *link);
	uint32_t (*speed_mbps)(const struct link *link);
	/* The frames that it has dropped where no share could count them. */
	uint64_t (*drops)(struct link *link);
	/* An entry of the RoCE address table has changed. `gid` is NULL if it is now empty. */
	void (*set_address)(struct link *link, unsigned int index, const uint8_t gid[16],
			    uint16_t vlan);
	/* For a filter that is no kernel interface's. The second reads link->groups. */
	void (*set_promiscuous)(const struct link *link, bool wanted);
	void (*set_groups)(struct link *link);
};

/* For back ends */

/* The pool, with so many more mbufs for each share. */
int link_create_pool(struct link *link, uint32_t more_frames);
uint32_t link_pool_size(const struct link *link, uint32_t more_frames);
/* Sets the MTUs for buffers of this size, which the argument `key` sets if it is not NULL. */
int link_limit_mtu(struct link *link, uint32_t limit, const char *key, bool is_in_memory);
/* Takes the port's own MAC unless mac= gave another, and opens the filter. */
int link_adopt_mac(struct link *link, const struct rte_ether_addr *own);
/* Makes end->sleep_fd an epoll set that has the alarm, and adds this. False with errno. */
bool link_watch(struct link_end *end, int fd, uint32_t events, void *data);
/* Fences every thread of this process. False if the kernel cannot. */
bool link_fence_process(void);

/* For the device */

/* Sets *end even if it fails. Closing takes NULL. */
int link_end_open(struct link *link, unsigned int share, struct alarm *alarm,
		  struct soft_counters *counters, struct link_end **end);
void link_end_close(struct link_end *end);
bool link_is_up(const struct link *link);
void link_take_all_unicast(struct link *link, bool wanted);
/* A multicast group is left when it has been left as often as it was joined. */
void link_join(struct link *link, const struct rte_ether_addr *mac);
void link_leave(struct link *link, const struct rte_ether_addr *mac);

#endif
