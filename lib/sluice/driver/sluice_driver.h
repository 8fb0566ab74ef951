/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The device class as a driver sees it.
 *
 * A driver allocates each object, zeroed, with the class's structure at its start. The class has
 * checked every argument, filled in the defaults and holds the device's lock before it calls an
 * operation, unless that operation says otherwise. One that fails logs why. On a failed device,
 * those that destroy still succeed.
 */
#ifndef SLUICE_DRIVER_H
#define SLUICE_DRIVER_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>

#include <sluice.h>

#include "arguments.h"
#include "devargs.h"
#include "peer.h"
#include "wakeup.h"

#define SLUICE_MAX_GATEWAYS 16
#define SLUICE_MAX_COUNTERS 128
#define SLUICE_MAX_SHARES 64
#define SLUICE_EVENT_TYPES (SLUICE_EVENT_DC_KEY_VIOLATION + 1)

/* The events that wait on one object, oldest first. Each type waits at most once. */
struct event_source {
	TAILQ_ENTRY(event_source) link;
	struct sluice_event event; /* all but the type */
	uint8_t types[SLUICE_EVENT_TYPES];
	uint8_t count;
};

struct port_address {
	struct sluice_gid gid;
	uint16_t vlan; /* or 0 */
	uint8_t prefix;
	bool valid;
	uint32_t users;
};

/* The device arguments gateway= and vlan=. */
struct address_defaults {
	struct sluice_gid gateways[SLUICE_MAX_GATEWAYS];
	uint32_t gateway_count;
	uint32_t vlan;
};

/* One QP in one multicast group. */
struct membership {
	LIST_ENTRY(membership) link;
	struct sluice_qp *qp;
	struct sluice_gid group;
	uint8_t mac[6];
};

struct sluice_device {
	const struct sluice_ops *ops;
	void *driver_state;             /* the driver's, for those operations */
	void *ethernet_state;           /* and for ops->ethernet */
	struct sluice_device_attr attr; /* the driver fills it in */
	pthread_mutex_t lock;
	uint32_t pds;
	uint32_t cqs;
	uint32_t xrcds;
	uint32_t notifiers;
	TAILQ_HEAD(, event_source) sources; /* those with an event waiting */
	struct wakeup event_wakeup;
	uint64_t rounds_seen[SLUICE_MAX_SHARES]; /* by the last sluice_event_poll() */
	TAILQ_ENTRY(sluice_device) telemetry_link;
	uint32_t telemetry_id;
	struct event_source events;
	const struct sluice_steering *steering; /* or NULL, like the next */
	const struct ethernet_tap *tap;
	struct port_address addresses[SLUICE_MAX_ADDRESSES];
	LIST_HEAD(, membership) memberships;
	uint32_t multicast_groups;
	uint32_t multicast_changes; /* read without the lock */
	struct address_defaults address_defaults;
	uint8_t traffic_class; /* these two are the defaults of its QPs and address handles */
	uint8_t service_level;
	bool has_gsi_qp;
	bool has_had_cross_channel_qp;
	uint64_t srq_requests;    /* that all its SRQs hold, but for XRC's */
	const char *local_folder; /* the driver's, like the next; NULL unless on a local link */
	bool shares_port;         /* with its program */
	bool has_no_iommu;        /* and so registers only DPDK's memory */
};

struct sluice_pd {
	struct sluice_device *device;
	uint32_t number; /* the driver's, like the key */
	uint32_t lkey;
	uint32_t mrs;
	uint32_t qps;
	uint32_t others;
};

struct sluice_ah {
	struct sluice_pd *pd;
	uint32_t address_index;
	bool is_dc_peer;
};

struct sluice_mr {
	struct sluice_pd *pd;
	uint32_t lkey; /* the driver sets both keys */
	uint32_t rkey;
	uint64_t address;
	uint64_t length;
	uint32_t access;
	uint32_t max_pages; /* of a fast region, or 0 */
};

struct sluice_mw {
	struct sluice_pd *pd;
	uint32_t rkey; /* the driver's */
	enum sluice_window_type type;
};

struct sluice_notifier {
	struct sluice_device *device;
	uint32_t vector; /* the driver's */
	uint32_t cqs;
	uint32_t cqs_of_share[SLUICE_MAX_SHARES];
	uint64_t next_check;  /* of the device's health */
	pthread_mutex_t lock; /* of the rest. No other is taken under it. */
	TAILQ_HEAD(, sluice_cq) fired;
	struct wakeup wakeup;
};

struct sluice_cq {
	struct sluice_cq_head head; /* the driver's, like the next two */
	struct sluice_qp *current_qp;
	uint32_t current_length;
	uint32_t queues; /* send and receive queues that complete here */
	struct sluice_device *device;
	struct sluice_cq_attr attr;
	struct event_source events;
	TAILQ_ENTRY(sluice_cq) fired_link; /* the notifier's, like the next */
	bool has_fired;
	/* See class_cq_make_room(). */
	bool grows;
	uint32_t growths;  /* each adds one to the device's count, and is hidden from the program */
	bool owes_growth;  /* a poller was in the way, and grows it on leaving */
	uint64_t requests; /* that its QPs' own queues and its XRC SRQs hold */
	uint64_t srq_requests; /* no fewer than its QPs' SRQs hold */
};

/* Keeps the users of an object on one share. */
struct share_claim {
	uint32_t share;
	uint32_t users;
};

struct sluice_xrcd {
	struct sluice_device *device;
	uint32_t number; /* the driver's */
	struct share_claim members;
};

struct sluice_srq {
	struct sluice_srq_head head; /* the driver's, like the number */
	uint32_t number;
	struct share_claim qps;
	const struct sluice_cq *counted_cq; /* the last whose srq_requests it was added to */
	struct sluice_pd *pd;
	struct sluice_srq_attr attr;
	struct event_source events;
};

struct sluice_qp {
	struct sluice_qp_head head; /* the driver's, like the number */
	uint32_t number;
	enum sluice_qp_state state; /* the last one asked for: the device may be in ERROR since */
	struct sluice_pd *pd;
	struct sluice_qp_attr attr;
	struct sluice_qp_params params;
	uint32_t role;         /* enum qp_role */
	bool has_given_rights; /* the program chose them, and no default replaces them */
	bool has_connection;
	LIST_HEAD(, qp_reference) references;
	uint32_t source_qpn; /* that its datagrams carry, or 0 for its own */
	uint32_t memberships;
	struct event_source events;
};

struct queue_level {
	uint32_t posted;
	uint32_t room;
};

struct sluice_ops {
	/* The first four need no device, and no lock. This one reads its keys and finishes args. */
	int (*open)(const char *name, struct devargs *args, struct sluice_device **device);
	int (*list)(struct sluice_device_entry *entries, unsigned int capacity);
	/* As sluice_mr_forget_range(). */
	void (*forget_range)(const void *address, size_t length);
	/* Stops every standby thread and sends the ACKs that are owed, as DPDK is about to end. */
	void (*finish)(void);

	/* Frees the device. Called without the lock. */
	void (*close)(struct sluice_device *device);
	int (*link_up)(struct sluice_device *device);
	/* Checks the device's health, and hands what it has to say to class_raise_event(). */
	void (*collect_events)(struct sluice_device *device);
	/* Returns a descriptor that is readable while collect_events has something to find. */
	int (*events_listen)(struct sluice_device *device);
	/* Chooses a vector for a notifier, and returns the same for vector_collect. */
	int (*vector_join)(struct sluice_device *device, uint32_t *vector);
	int (*vector_leave)(struct sluice_device *device, uint32_t vector);
	/* Without the lock, like the next. Hands what has fired to class_cq_set_fired(). */
	void (*vector_collect)(struct sluice_device *device, uint32_t vector);
	int (*cq_arm)(struct sluice_cq *cq, uint32_t flags);
	/* These two are called without the lock. */
	void (*progress)(struct sluice_device *device, unsigned int share);
	int (*clock_read)(struct sluice_device *device, uint64_t *ticks);
	/* Fills in at most SLUICE_MAX_COUNTERS, and returns how many. */
	int (*counters)(struct sluice_device *device, struct sluice_counter *counters);
	/* A NULL address clears the entry. */
	int (*address_set)(struct sluice_device *device, unsigned int index,
			   const struct port_address *address);
	/* These two get a zeroed structure, and the next two are like counters. */
	int (*link_query)(struct sluice_device *device, struct sluice_link *link);
	int (*qos_query)(struct sluice_device *device, struct sluice_qos *qos);
	int (*link_counters)(struct sluice_device *device, struct sluice_counter *counters);
	int (*dcqcn_query)(struct sluice_device *device, struct sluice_counter *parameters);
	int (*qos_set)(struct sluice_device *device, const struct sluice_qos *qos);
	/* The index is one of hw_dcqcn_fields. */
	int (*dcqcn_set)(struct sluice_device *device, unsigned int index, uint32_t value);

	/* Without the lock, and only with SLUICE_CAP_INLINE_PROGRESS. See sluice_sleep.h. */
	int (*sleep_begin)(struct sluice_device *device, unsigned int share, uint64_t *timeout_ns);
	void (*sleep_end)(struct sluice_device *device, unsigned int share);
	void (*wake)(struct sluice_device *device, unsigned int share);
	uint64_t (*rounds)(const struct sluice_device *device, unsigned int share);
	int (*standby_run)(struct sluice_device *device, struct pollfd *fds, unsigned int count,
			   uint64_t timeout_ns, bool eager);
	int (*standby_stop)(struct sluice_device *device);
	/* Without the lock, on a region that persists. See sluice_memory.h. */
	int (*serve_sync)(struct sluice_mr *mr, int timeout_ms);
	int (*start_sync_thread)(struct sluice_mr *mr);
	/* From any thread, at the cost of a few system calls. A card gives PEER_UNKNOWN. */
	enum peer_state (*peer_state)(const struct sluice_device *device, const uint8_t mac[6]);
	/* The same. A number that changes when another device takes that MAC, or 0 if unknown. */
	uint64_t (*peer_life)(const struct sluice_device *device, const uint8_t mac[6]);
	/* Without the lock, and only with shares_port. See sluice_port.h. */
	uint16_t (*port_take)(struct sluice_device *device, unsigned int share,
			      struct rte_mbuf **frames, uint16_t count, bool copies_neighbours);

	const struct ethernet_ops *ethernet; /* in ethernet_class.h */

	int (*pd_create)(struct sluice_device *device, struct sluice_pd **pd);
	int (*pd_destroy)(struct sluice_pd *pd);
	/* This and mr_deregister are called without the lock, since mapping may take long. */
	int (*mr_register)(struct sluice_pd *pd, void *address, size_t length, uint64_t start,
			   uint32_t access, struct sluice_mr **mr);
	int (*mr_set_access)(struct sluice_mr *mr, uint32_t access);
	int (*mr_deregister)(struct sluice_mr *mr);
	int (*mr_create_fast)(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **mr);
	/* Called without the lock. The region has its new keys and range. */
	int (*mr_set_pages)(struct sluice_mr *mr, const struct sluice_page_list *list);
	int (*mw_create)(struct sluice_mw *mw);
	int (*mw_destroy)(struct sluice_mw *mw);
	/* The class frees it, with free(). */
	int (*ah_create)(struct sluice_pd *pd, const struct sluice_ah_attr *attr,
			 struct sluice_ah **ah);

	void (*dc_peer_set_target)(struct sluice_ah *peer, const struct sluice_qp *initiator,
				   uint32_t target, uint64_t key);
	int (*dc_target_arm)(struct sluice_qp *target);
	int (*dc_target_violations)(struct sluice_qp *target, uint32_t *count);

	int (*multicast_set)(struct sluice_qp *qp, const struct sluice_gid *group, bool member);
	/* The device's memberships have gained or lost a group. */
	void (*multicast_groups_changed)(struct sluice_device *device);
	int (*qp_set_rss)(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
			  uint32_t size);

	/*
	 * Raises the depth in attr to the real one. It and cq_destroy let go of the lock while they
	 * make or free a large ring.
	 */
	int (*cq_create)(struct sluice_device *device, struct sluice_cq_attr *attr,
			 struct sluice_cq **cq);
	int (*cq_destroy)(struct sluice_cq *cq);
	/* Without the lock, and holds the CQ itself. Sets the depth in its attributes. */
	int (*cq_resize)(struct sluice_cq *cq, uint32_t depth);
	/* Fields of the current completion, which is a success. Called without the lock. */
	uint32_t (*cq_read_imm)(const struct sluice_cq *cq);
	uint32_t (*cq_read_flags)(const struct sluice_cq *cq);
	uint32_t (*cq_read_source_qpn)(const struct sluice_cq *cq);
	uint64_t (*cq_read_timestamp)(const struct sluice_cq *cq);
	int (*cq_query_count)(struct sluice_cq *cq, uint32_t *produced);
	/* Without the lock, on a CQ that ignores overrun. */
	int (*cq_skip)(struct sluice_cq *cq, uint32_t count);

	/* Sets the PD and the attributes too, and raises max_depth to the real one. */
	int (*srq_create)(struct sluice_pd *pd, const struct sluice_srq_attr *attr,
			  struct sluice_srq **srq);
	int (*srq_resize)(struct sluice_srq *srq, uint32_t depth);
	int (*srq_arm)(struct sluice_srq *srq, uint32_t limit);
	int (*srq_limit)(struct sluice_srq *srq);
	/* The CQ of an XRC SRQ is held. */
	int (*srq_destroy)(struct sluice_srq *srq);
	/* Keeps pollers out, or lets them in. Called without the lock, as qp_purge is. */
	void (*cq_lock)(struct sluice_cq *cq, bool held);
	int (*xrcd_create)(struct sluice_device *device, uint32_t *number);
	int (*xrcd_destroy)(struct sluice_device *device, uint32_t number);

	/* Makes it in RESET, and raises the depths and inline sizes in attr to the real ones. */
	int (*qp_create)(struct sluice_pd *pd, struct sluice_qp_attr *attr, struct sluice_qp **qp);
	/* From qp->state. Every field of params is valid; its mask says which the caller gave. */
	int (*qp_modify)(struct sluice_qp *qp, enum sluice_qp_state state,
			 const struct sluice_qp_params *params);
	/*
	 * Empties the queues of a QP in RESET, and drops its completions. Called without the lock,
	 * because it waits for threads that are polling, and they may make control calls.
	 */
	void (*qp_purge)(struct sluice_qp *qp);
	int (*qp_state)(struct sluice_qp *qp);
	struct sluice_qp *(*qp_find)(struct sluice_device *device, uint32_t number);
	/* Fills in the lowest QP numbers from `first` on, in order, and returns how many. */
	unsigned int (*qp_list)(struct sluice_device *device, uint32_t first, uint32_t *numbers,
				unsigned int capacity);
	/* It has been purged. */
	int (*qp_destroy)(struct sluice_qp *qp);
	int (*qp_query_counts)(struct sluice_qp *qp, struct sluice_qp_counts *counts);
	/* The rest belong to the data path: they are called without the lock, and never log. */
	struct queue_level (*qp_level)(const struct sluice_qp *qp, bool sends);
	int (*qp_retire)(struct sluice_qp *qp, uint32_t sends, uint32_t recvs);
	int (*check_send)(const struct sluice_qp *qp, const struct sluice_send *request);
	int (*check_recv)(const struct sluice_qp *qp, const struct sluice_recv *request);
};

/* The driver defines this table, which is the only way from the class into it. */
extern const struct sluice_ops driver_ops;

/* For a driver to call on a device that it has just allocated, and before it frees one. */
void class_device_init(struct sluice_device *device, const struct sluice_ops *ops);
void class_device_fini(struct sluice_device *device);
/* With the lock held. */
void class_raise_event(struct sluice_device *device, struct event_source *source,
		       enum sluice_event_type type);
/* For a driver to call just before it frees an object that has events. */
void class_drop_events(struct sluice_device *device, struct event_source *source);
/*
 * Without the lock. Grows a CQ of the default depth to all that can complete on it. If a poller is
 * in the way, the driver's resize gives -EAGAIN, and the driver calls this when that one leaves.
 */
int class_cq_make_room(struct sluice_cq *cq);
/* With or without the lock. A driver withdraws a CQ just before it frees it. */
void class_cq_set_fired(struct sluice_cq *cq, bool fired);

static inline bool class_is_dc(const struct sluice_qp_attr *attr)
{
	return attr->transport == SLUICE_TRANSPORT_DC_INITIATOR ||
	       attr->transport == SLUICE_TRANSPORT_DC_TARGET;
}

static inline bool class_is_xrc(const struct sluice_qp_attr *attr)
{
	return attr->transport == SLUICE_TRANSPORT_XRC_INITIATOR ||
	       attr->transport == SLUICE_TRANSPORT_XRC_TARGET;
}

#endif
