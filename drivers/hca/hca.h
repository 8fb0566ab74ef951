/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll-mode driver for ConnectX-4 and later: the control path. queue.h has the data path. */
#ifndef SLUICE_HCA_H
#define SLUICE_HCA_H

#include <errno.h>
#include <stdio.h>

#include "bus.h"
#include "dma.h"
#include "hw_cmd.h"
#include "hw_extension.h"
#include "hw_regs.h"
#include "log.h"
#include "shuffle.h"
#include "sluice_driver.h"
#include "table.h"

/* Each PCI function has one port. */
#define HCA_PORT 1
#define HCA_KEY_VARIANT_BITS 8
#define HCA_QUEUE_COUNTERS 16
#define HCA_MOST_VECTORS 64
#define HCA_SOFTWARE_MODEL "Sluice software HCA"

/* Capabilities as they are in force. */
#define HCA_CAP(hca, field) ((uint32_t)HW_GET(cmd_hca_cap, (hca)->caps.general, field))
#define HCA_ROCE_CAP(hca, field) ((uint32_t)HW_GET(roce_cap, (hca)->caps.roce, field))
#define HCA_ETHERNET_CAP(hca, field) \
	((uint32_t)HW_GET(per_protocol_networking_offload_caps, (hca)->caps.ethernet, field))
#define HCA_ATOMIC_CAP(hca, field) ((uint32_t)HW_GET(atomic_caps, (hca)->caps.atomic, field))

struct hca_command_queue {
	struct dma_buffer page;
	/* For a short command, so that destroying needs no memory. */
	struct dma_buffer input_mailboxes;
	struct dma_buffer output_mailboxes;
	uint8_t log_stride;
	uint8_t last_slot; /* kept for MANAGE_PAGES, which other commands may be waiting for */
	uint8_t token;
	bool sign_mailboxes;
	uint32_t timeout_ms;
	FILE *trace;
};

struct hca_event_queue {
	struct dma_buffer ring;
	uint32_t number;
	uint32_t entries; /* 0 while there is none */
	uint32_t consumed;
	uint16_t vector;
	int interrupt_fd; /* -1 until someone listens */
};

struct hca_vector {
	pthread_mutex_t lock; /* of the queue, and of its CQs' times_fired */
	struct hca_event_queue queue;
	uint32_t notifiers; /* the two above exist while there are any */
	uint32_t cqs;
};

struct hca_health {
	uint64_t next_sample;
	uint32_t counter;
	uint8_t misses;
	uint8_t syndrome; /* the last one reported */
};

struct hca_multicast {
	const uint8_t *frame_macs; /* this and the next three are what the Ethernet queues want */
	uint32_t frame_mac_count;
	bool wants_all;
	bool wants_everything; /* unicast too */
	bool takes_all;        /* as wanted, or because the vport's list is too short */
	bool takes_everything;
};

struct hca_share {
	uint32_t uar_number;
	struct uar uar;
};

/* Linux names an SRQ and a domain for every XRC QP and DC initiator. These lead nowhere. */
struct hca_xrc_stand_in {
	struct sluice_xrcd xrcd;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	struct sluice_srq *srq;
	struct sluice_srq *plain_srq; /* for DC */
	bool has_xrcd;
};

struct hca {
	struct sluice_device public;
	struct bus *bus;
	bool failed;
	bool thread_checks;
	uint32_t wanted_mtu;   /* or 0 for what the port carries as it is */
	unsigned int steps_up; /* how far bring-up has come */
	struct dma_pool dma;
	struct hca_command_queue commands;
	struct hca_event_queue events;
	struct hca_vector vectors[HCA_MOST_VECTORS];
	struct hca_health health;
	uint64_t events_overdue_at; /* in TSC cycles; polls read it without the lock */
	struct hca_multicast multicast;
	struct hca_ethernet *ethernet; /* or NULL */
	uint32_t other_macs;           /* that the vport lists beside the port's own */
	struct {
		uint32_t least; /* as it was opened */
		uint32_t now;
		uint32_t most;
	} port_mtu;
	struct {
		uint8_t general[HW_SIZE(cmd_hca_cap)];
		uint8_t roce[HW_SIZE(roce_cap)];
		uint8_t atomic[HW_SIZE(atomic_caps)];
		uint8_t ethernet[HW_SIZE(per_protocol_networking_offload_caps)];
	} caps;
	void *firmware_pages; /* a tsearch() tree of struct dma_buffer */
	uint32_t firmware_page_count;
	struct hca_share *shares;
	uint32_t share_count;
	uint32_t counter_set;
	uint64_t queue_counters[HCA_QUEUE_COUNTERS];
	uint32_t keys_made;
	struct shuffle key_shuffle;
	struct hca_xrc_stand_in xrc;
	struct object_table qps;
	struct object_table cqs;
	struct object_table srqs;
};

struct hca_mr {
	struct sluice_mr public;
	void *address;
	size_t length;
	uint64_t iova;
	/* A fast region has these instead. */
	struct dma_buffer list;
	uint32_t list_bytes; /* in use, in whole blocks */
	uint32_t page_shift;
};

struct hca_pd {
	struct sluice_pd public;
	uint32_t number;
};

static inline struct hca *hca_of(const struct sluice_device *device)
{
	return (struct hca *)device;
}

static inline uint32_t hca_pd_number(const struct sluice_pd *pd)
{
	return ((const struct hca_pd *)pd)->number;
}

/* As the software HCA takes them. The class lets none through to any other device. */
static inline uint8_t hca_flush_rights(uint32_t access)
{
	return (access & SLUICE_ACCESS_FLUSH_VISIBILITY ? HW_FLUSH_VISIBILITY : 0) |
	       (access & SLUICE_ACCESS_FLUSH_PERSISTENCE ? HW_FLUSH_PERSISTENCE : 0);
}

static inline uint32_t hca_read(const struct hca *hca, uint32_t offset)
{
	return hca->bus->ops->read32(hca->bus, offset);
}

static inline void hca_write(const struct hca *hca, uint32_t offset, uint32_t value)
{
	hca->bus->ops->write32(hca->bus, offset, value);
}

/* command.c. Each fills in the opcode of its input. */
int hca_commands_start(struct hca *hca);
int hca_command(struct hca *hca, uint16_t opcode, void *in, size_t in_bytes, void *out,
		size_t out_bytes);
/* Logs no refusal, for what the firmware may turn down harmlessly. */
int hca_command_try(struct hca *hca, uint16_t opcode, void *in, size_t in_bytes, void *out,
		    size_t out_bytes);
/* For a command whose input is only its op_mod. */
int hca_query(struct hca *hca, uint16_t opcode, uint16_t op_mod, void *out, size_t out_bytes);
/* For one whose input is only an object's number. */
int hca_query_object(struct hca *hca, uint16_t opcode, uint32_t number, void *out,
		     size_t out_bytes);
/* For one whose output is at most an object's number. Both in and number may be NULL. */
int hca_order(struct hca *hca, uint16_t opcode, void *in, size_t in_bytes, uint32_t *number);
/* For one that makes a queue: the ring's pages are listed after the input. */
int hca_create_queue(struct hca *hca, uint16_t opcode, const void *in, size_t in_bytes,
		     const struct dma_buffer *ring, uint32_t *number);
/* For one that stops or destroys an object, which on a failed device is as good as done. */
int hca_release(struct hca *hca, uint16_t opcode, uint32_t number);
/* Lends the CPU to the device, or to other threads, in round n of a wait. */
void hca_wait_a_little(struct hca *hca, unsigned int round);

/* command_text.c */
const char *hca_delivery_text(uint8_t delivery);
const char *hca_status_text(uint8_t status);
int hca_status_errno(uint8_t status);

/* bringup.c */
int hca_bring_up(struct hca *hca);
void hca_tear_down(struct hca *hca);

/* capabilities.c */
bool hca_is_virtual_function(const struct hca *hca);
int hca_capabilities_set(struct hca *hca);
int hca_capabilities_read(struct hca *hca);

/* pages.c */
int hca_pages_give_boot(struct hca *hca);
int hca_pages_give_init(struct hca *hca);
void hca_pages_serve(struct hca *hca, uint16_t function, int32_t count);
void hca_pages_reclaim(struct hca *hca);
void hca_pages_forget(struct hca *hca);

/* event_queue.c */
struct hw_eqe;
/* Events is a bit for each enum hw_event. Completions go to the queue that their CQ names. */
int hca_eq_create(struct hca *hca, struct hca_event_queue *queue, uint16_t vector, uint64_t events);
int hca_eq_destroy(struct hca *hca, struct hca_event_queue *queue);
bool hca_eq_take(struct hca_event_queue *queue, struct hw_eqe *eqe);
/* Tells the device what has been taken. Armed, it interrupts once for anything beyond that. */
void hca_eq_give_back(struct hca *hca, const struct hca_event_queue *queue, bool arm);
/* Arms it for the first time, and returns the descriptor of its interrupts. */
int hca_eq_listen(struct hca *hca, struct hca_event_queue *queue);
/* True if there was one, and then the queue has to be armed again. */
bool hca_eq_clear_interrupt(const struct hca_event_queue *queue);

/* events.c */
int hca_events_start(struct hca *hca);
void hca_events_stop(struct hca *hca);
void hca_events_poll(struct hca *hca);
/* The same, and sees to the interrupt. */
void hca_events_collect(struct hca *hca);
int hca_events_listen(struct sluice_device *device);

/* notify.c */
struct hca_cq;
int hca_vector_join(struct sluice_device *device, uint32_t *number);
int hca_vector_leave(struct sluice_device *device, uint32_t number);
void hca_vector_collect(struct sluice_device *device, uint32_t number);
int hca_cq_arm(struct sluice_cq *cq, uint32_t flags);
/* Once empty it gives this error. Whoever sleeps on it wakes. */
void hca_cq_kill(struct hca_cq *cq, int error);

/* health.c */
void hca_health_check(struct hca *hca);
/* Stops the device and tells its users. The caller has logged why. */
void hca_fail(struct hca *hca);
int hca_clock_read(struct sluice_device *device, uint64_t *ticks);

/* port.c */
int hca_port_set_endianness(struct hca *hca);
int hca_port_set_mtu(struct hca *hca);
int hca_port_carry(struct hca *hca, uint32_t port_mtu);
/* In Mb/s, or 0 if the firmware does not say. */
int hca_port_speed(struct hca *hca);
int hca_port_add_mac(struct hca *hca);
/* Replaces the MACs that are let in beside the port's own, and returns how many fitted. */
int hca_port_list_unicast(struct hca *hca, const uint8_t *macs, uint32_t count);
void hca_port_remove_mac(struct hca *hca);
int hca_port_enable_roce(struct hca *hca);
void hca_port_disable_roce(struct hca *hca);
int hca_port_raise_link(struct hca *hca);
int hca_link_up(struct sluice_device *device);
int hca_address_set(struct sluice_device *device, unsigned int index,
		    const struct port_address *address);

/* ethernet.c. Their bursts give errors from then on. */
void hca_ethernet_fail_queue(struct hca *hca, bool sends, uint32_t number);
void hca_ethernet_fail(struct hca *hca);

/* counters.c */
int hca_counters_start(struct hca *hca);
void hca_counters_stop(struct hca *hca);
int hca_counters(struct sluice_device *device, struct sluice_counter *counters);

/* memory.c */
/* Fills in what every key has, in the input of CREATE_MKEY, and returns the key's context. */
uint8_t *hca_key_describe(uint8_t *in, const struct sluice_pd *pd, enum hw_mkey_mode mode);
void hca_key_describe_range(uint8_t *context, uint64_t start, uint64_t length, uint32_t access);
int hca_key_create(struct hca *hca, uint8_t *in, size_t in_bytes, uint32_t *key);
int hca_key_destroy(struct hca *hca, uint32_t key);
int hca_pd_create(struct sluice_device *device, struct sluice_pd **pd);
int hca_pd_destroy(struct sluice_pd *pd);
int hca_mr_register(struct sluice_pd *pd, void *address, size_t length, uint64_t start,
		    uint32_t access, struct sluice_mr **mr);
int hca_mr_set_access(struct sluice_mr *mr, uint32_t access);
int hca_mr_deregister(struct sluice_mr *mr);

/* keys.c */
void hca_keys_limits(const struct hca *hca, struct sluice_device_attr *attr);
int hca_mr_create_fast(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **mr);
void hca_mr_set_pages(struct sluice_mr *mr, const struct sluice_page_list *list);
int hca_mw_create(struct sluice_mw *mw);
int hca_mw_destroy(struct sluice_mw *mw);

/* path.c */
/* The UDP source port of a flow, and the flow of a connection. */
uint32_t hca_source_port(const struct hca *hca, uint32_t flow_label);
uint32_t hca_flow_label(uint32_t qpn, uint32_t remote_qpn);
int hca_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr, struct sluice_ah **ah);

/* cq.c */
int hca_cq_create(struct sluice_device *device, struct sluice_cq_attr *attr, struct sluice_cq **cq);
int hca_cq_destroy(struct sluice_cq *cq);
int hca_cq_resize(struct sluice_cq *cq, uint32_t depth);
void hca_cq_hold(struct sluice_cq *cq, bool held);

/* srq.c */
void hca_srq_limits(const struct hca *hca, struct sluice_device_attr *attr);
int hca_srq_create(struct sluice_pd *pd, const struct sluice_srq_attr *attr,
		   struct sluice_srq **srq);
int hca_srq_resize(struct sluice_srq *srq, uint32_t depth);
int hca_srq_arm(struct sluice_srq *srq, uint32_t limit);
int hca_srq_limit(struct sluice_srq *srq);
int hca_srq_destroy(struct sluice_srq *srq);

/* xrc.c */
int hca_xrcd_create(struct sluice_device *device, uint32_t *number);
int hca_xrcd_destroy(struct sluice_device *device, uint32_t number);
/* Makes those that are missing. They last until the device is closed. */
int hca_xrc_make_stand_ins(struct hca *hca);
void hca_xrc_close(struct hca *hca);

/* dc.c */
void hca_dc_limits(const struct hca *hca, struct sluice_device_attr *attr);
int hca_dc_target_arm(struct sluice_qp *target);
int hca_dc_target_violations(struct sluice_qp *target, uint32_t *count);
void hca_dc_peer_aim(struct sluice_ah *peer, const struct sluice_qp *initiator, uint32_t target,
		     uint64_t key);

/* qp.c and qp_state.c */
uint32_t hca_mtu_code(uint32_t mtu);
/* For a transport whose atomics have these sizes. */
uint32_t hca_atomic_mode(const struct hca *hca, uint32_t sizes);
void hca_qp_limits(const struct hca *hca, struct sluice_device_attr *attr);
int hca_qp_create(struct sluice_pd *pd, struct sluice_qp_attr *attr, struct sluice_qp **qp);
void hca_qp_purge(struct sluice_qp *qp);
int hca_qp_destroy(struct sluice_qp *qp);
/* The fields that every QP context carries. */
void hca_qp_describe_owners(uint8_t *context, const struct sluice_pd *pd,
			    const struct sluice_qp_attr *attr);
int hca_qp_modify(struct sluice_qp *qp, enum sluice_qp_state state,
		  const struct sluice_qp_params *params);
int hca_qp_state(struct sluice_qp *qp);

#endif
