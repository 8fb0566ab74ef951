/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making, changing and destroying the objects of verbs, as Linux's ib/ does. A function that is
 * named after an operation of struct sluice_ops is that operation.
 */
#ifndef SLUICE_HCA_VERBS_H
#define SLUICE_HCA_VERBS_H

#include "hca_command.h"
#include "hca_datapath.h"
#include "shuffle.h"

#define HCA_SOFTWARE_MODEL "Sluice software HCA"
#define HCA_QUEUE_COUNTERS 16
#define HCA_MOST_VECTORS 64
/* Asks for CQEs that name the SRQ. Every version of the CQE names the QP. */
#define HCA_NO_USER_INDEX 0xffffff
/* A READ's WQE has at most 512 bytes, whatever max_wqe_sz_sq says: see Linux's MLX5_MAX_SGE_RD. */
#define HCA_MOST_READ_BYTES 512u
/* The control segment and the remote address come before the buffers, or the inline data. */
#define HCA_WQE_HEADER_BYTES (2 * HW_SEGMENT_BYTES)
#define HCA_INLINE_LENGTH_BYTES ((uint32_t)sizeof(rte_be32_t))

struct hca_vector {
	pthread_mutex_t lock; /* of the queue, and of its CQs' times_fired */
	struct hca_eq queue;
	uint32_t notifiers; /* the two above exist while there are any */
	uint32_t cqs;
};

/*
 * Linux names an SRQ and a domain for every XRC QP and DC initiator, which receive nothing. See
 * mlx5_ib_dev_res_srq_init() in its ib/main.c.
 */
struct hca_placeholders {
	struct sluice_xrcd xrcd;
	struct sluice_pd *pd;
	struct sluice_cq *cq;
	struct sluice_srq *srq;
	struct sluice_srq *plain_srq; /* for DC */
	bool has_xrcd;
};

struct hca_verbs {
	struct hca_core *core;
	bool thread_checks;
	struct hca_table qps; /* with the DC targets */
	struct hca_table cqs;
	struct hca_table srqs;
	struct hca_vector vectors[HCA_MOST_VECTORS];
	struct hca_placeholders placeholders;
	uint64_t queue_counters[HCA_QUEUE_COUNTERS];
	uint32_t keys_made;
	struct shuffle key_shuffle;
};

static inline struct hca_verbs *hca_verbs_of(const struct sluice_device *device)
{
	return device->driver_state;
}

static inline struct hca_core *hca_core_of(const struct sluice_device *device)
{
	return hca_verbs_of(device)->core;
}

static inline bool hca_is_dc_target(const struct sluice_qp_attr *attr)
{
	return attr->transport == SLUICE_TRANSPORT_DC_TARGET;
}

/* The largest WQE under this limit of the device's. */
static inline uint32_t hca_whole_blocks(uint32_t bytes)
{
	return RTE_ALIGN_FLOOR(RTE_MIN(bytes, HW_SEGMENT_COUNT_MASK * HW_SEGMENT_BYTES),
			       HW_BLOCK_BYTES);
}

/* As the software HCA takes them. The class lets none through to any other device. */
static inline uint8_t hca_flush_rights(uint32_t access)
{
	return (access & SLUICE_ACCESS_FLUSH_VISIBILITY ? HW_FLUSH_VISIBILITY : 0) |
	       (access & SLUICE_ACCESS_FLUSH_PERSISTENCE ? HW_FLUSH_PERSISTENCE : 0);
}

/* hca_attributes.c. Fills in the device's attributes, once it is up. */
void hca_describe_device(struct sluice_device *device);
int hca_clock_read(struct sluice_device *device, uint64_t *ticks);
/* For a transport whose atomics have these sizes. */
uint32_t hca_atomic_mode(const struct hca_core *core, uint32_t sizes);

/* hca_counters.c */
int hca_counters(struct sluice_device *device, struct sluice_counter *counters);

/* hca_events.c, which finds objects by the numbers that the device has given them. */
/* Lists an object that has just been made. If it cannot, it destroys it with this opcode. */
int hca_object_add(struct hca_core *core, struct hca_table *table, uint32_t number, void *object,
		   uint16_t destroy_opcode);
/* For an object that has just been destroyed. It takes the events that may still name it. */
void hca_object_remove(struct hca_core *core, struct hca_table *table, uint32_t number);
struct sluice_qp *hca_qp_find(struct sluice_device *device, uint32_t number);
unsigned int hca_qp_list(struct sluice_device *device, uint32_t first, uint32_t *numbers,
			 unsigned int capacity);
/* Raises an asynchronous event on the object that it names. */
void hca_verbs_event(struct sluice_device *device, const struct hw_eqe *eqe);
/* Makes every queue give -ENODEV. */
void hca_verbs_fail(struct sluice_device *device);

/* hca_notify.c */
int hca_vector_join(struct sluice_device *device, uint32_t *number);
int hca_vector_leave(struct sluice_device *device, uint32_t number);
void hca_vector_collect(struct sluice_device *device, uint32_t number);
int hca_cq_arm(struct sluice_cq *cq, uint32_t flags);

/* hca_mkey.c */
int hca_pd_create(struct sluice_device *device, struct sluice_pd **pd);
int hca_pd_destroy(struct sluice_pd *pd);
int hca_mr_register(struct sluice_pd *pd, void *address, size_t length, uint64_t start,
		    uint32_t access, struct sluice_mr **mr);
int hca_mr_set_access(struct sluice_mr *mr, uint32_t access);
int hca_mr_deregister(struct sluice_mr *mr);
int hca_mr_create_fast(struct sluice_pd *pd, uint32_t max_pages, struct sluice_mr **mr);
int hca_mr_set_pages(struct sluice_mr *mr, const struct sluice_page_list *list);
int hca_mw_create(struct sluice_mw *mw);
int hca_mw_destroy(struct sluice_mw *mw);

/* hca_address.c. The first gives the UDP source port of a connection. */
uint32_t hca_source_port(const struct hca_core *core, uint32_t qpn, uint32_t remote_qpn);
int hca_address_set(struct sluice_device *device, unsigned int index,
		    const struct port_address *address);
int hca_ah_create(struct sluice_pd *pd, const struct sluice_ah_attr *attr, struct sluice_ah **ah);
void hca_dc_peer_set_target(struct sluice_ah *peer, const struct sluice_qp *initiator,
			    uint32_t target, uint64_t key);
int hca_multicast_set(struct sluice_qp *qp, const struct sluice_gid *group, bool member);
int hca_qp_set_rss(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		   uint32_t size);

/* hca_cq.c */
int hca_cq_create(struct sluice_device *device, struct sluice_cq_attr *attr, struct sluice_cq **cq);
int hca_cq_destroy(struct sluice_cq *cq);
int hca_cq_resize(struct sluice_cq *cq, uint32_t depth);
void hca_cq_lock(struct sluice_cq *cq, bool held);
int hca_cq_query_count(struct sluice_cq *cq, uint32_t *produced);

/* hca_srq.c */
int hca_srq_create(struct sluice_pd *pd, const struct sluice_srq_attr *attr,
		   struct sluice_srq **srq);
int hca_srq_resize(struct sluice_srq *srq, uint32_t depth);
int hca_srq_arm(struct sluice_srq *srq, uint32_t limit);
int hca_srq_limit(struct sluice_srq *srq);
int hca_srq_destroy(struct sluice_srq *srq);
int hca_xrcd_create(struct sluice_device *device, uint32_t *number);
int hca_xrcd_destroy(struct sluice_device *device, uint32_t number);
/* Makes those that are missing. They last until the device is closed. */
int hca_placeholders_create(struct sluice_device *device);
void hca_placeholders_destroy(struct sluice_device *device);

/* hca_dct.c */
int hca_dc_target_modify(struct hca_qp *qp, enum sluice_qp_state state,
			 const struct sluice_qp_params *params);
/* For one that is not active. */
int hca_dc_target_release(struct hca_qp *qp);
int hca_dc_target_arm(struct sluice_qp *target);
int hca_dc_target_violations(struct sluice_qp *target, uint32_t *count);

/* hca_qp_state.c */
/* The fields that every QP context carries. */
void hca_qp_describe_owners(uint8_t *context, const struct sluice_pd *pd,
			    const struct sluice_qp_attr *attr);
int hca_qp_modify(struct sluice_qp *qp, enum sluice_qp_state state,
		  const struct sluice_qp_params *params);
int hca_qp_state(struct sluice_qp *qp);
int hca_qp_query_counts(struct sluice_qp *qp, struct sluice_qp_counts *counts);

/* hca_qp.c */
int hca_qp_create(struct sluice_pd *pd, struct sluice_qp_attr *attr, struct sluice_qp **qp);
void hca_qp_purge(struct sluice_qp *qp);
int hca_qp_destroy(struct sluice_qp *qp);

#endif
