/* SPDX-License-Identifier: BSD-3-Clause */
/** @file Asynchronous events. */
#ifndef SLUICE_EVENT_H
#define SLUICE_EVENT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct sluice_device;
struct sluice_cq;
struct sluice_qp;
struct sluice_srq;

enum sluice_event_type {
	SLUICE_EVENT_DEVICE_FAILED = 0, /**< Destroy its objects and close it. */
	SLUICE_EVENT_LINK_UP = 1,
	SLUICE_EVENT_LINK_DOWN = 2,
	SLUICE_EVENT_CQ_OVERRUN = 3,     /**< The CQ is dead, and each QP that uses it will fail. */
	SLUICE_EVENT_QP_ESTABLISHED = 4, /**< A QP in RTR had its first packet. */
	SLUICE_EVENT_QP_FATAL = 5,       /**< This and the next two leave the QP in ERROR. */
	SLUICE_EVENT_QP_INVALID_REQUEST = 6,  /**< The peer sent one. */
	SLUICE_EVENT_QP_ACCESS_ERROR = 7,     /**< The peer used a bad key, range or right. */
	SLUICE_EVENT_SRQ_LIMIT = 8,           /**< See sluice_srq_arm(). */
	SLUICE_EVENT_QP_LAST_WQE_REACHED = 9, /**< A QP in ERROR will take no more from its SRQ. */
	SLUICE_EVENT_DC_KEY_VIOLATION = 10,   /**< See sluice_dc_target_arm(). */
};

struct sluice_event {
	uint32_t type; /**< enum sluice_event_type. */
	uint32_t reserved;
	union {
		struct sluice_cq *cq;
		struct sluice_qp *qp;
		struct sluice_srq *srq;
	};
	void *context; /**< The one that the object was made with. */
	uint64_t reserved1;
};

/**
 * Takes the next event: 1 if there is one, 0 if not. Destroying an object drops its events.
 *
 * It also checks the firmware's health and serves its requests for memory. Unless it is called ten
 * times a second or so, a poll of an empty CQ does that work now and then, and may log a failure.
 */
int sluice_event_poll(struct sluice_device *device, struct sluice_event *event);

/**
 * A descriptor for poll(), select() or epoll, or a negative errno. It is readable while an event
 * waits, and now and then when none does. It is the device's: do not read it or close it.
 *
 * A dead device cannot interrupt, so sleep on it for a second at most, and call sluice_event_poll()
 * whether it is readable or not.
 */
int sluice_event_fd(struct sluice_device *device);

const char *sluice_event_text(enum sluice_event_type type);

#ifdef __cplusplus
}
#endif

#endif
