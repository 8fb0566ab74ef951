/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * What a lossless network needs of a port: pause, PFC, priorities, ETS, ECN and DCQCN.
 *
 * These settings are the physical port's. A virtual function cannot change them, and a card may
 * keep them after it is closed. doc/guides/lossless.md has the device arguments for them.
 */
#ifndef SLUICE_QOS_H
#define SLUICE_QOS_H

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLUICE_PRIORITIES 8
#define SLUICE_DSCPS 64

/** The parts of sluice_qos. */
enum sluice_qos_part {
	SLUICE_QOS_PAUSE = 1 << 0,
	/** A change turns global pause off, and takes the link down and up, as Linux does. */
	SLUICE_QOS_PFC = 1 << 1,
	SLUICE_QOS_TRUST = 1 << 2,
	SLUICE_QOS_DSCP_MAP = 1 << 3,
	SLUICE_QOS_ETS = 1 << 4,
	SLUICE_QOS_ECN = 1 << 5,
};

enum sluice_pause {
	SLUICE_PAUSE_RX = 1 << 0, /**< The port obeys pause frames. */
	SLUICE_PAUSE_TX = 1 << 1, /**< It sends them. */
};

/** What gives a frame its priority. */
enum sluice_trust {
	SLUICE_TRUST_PCP = 0,  /**< Its VLAN tag, which has a QP's service level. */
	SLUICE_TRUST_DSCP = 1, /**< The top 6 bits of its traffic class, through dscp_priority. */
};

/** In tc_bw: the class goes before those that have a percentage, and before lower strict ones. */
#define SLUICE_TC_STRICT 0
/** In tc_bw: the firmware's default, in which the classes are equals. They go before any other. */
#define SLUICE_TC_VENDOR 255

struct sluice_qos {
	uint32_t mask; /**< enum sluice_qos_part: the parts that are given, or were read. */
	uint8_t pause; /**< PAUSE: enum sluice_pause. It cannot be on together with PFC. */
	uint8_t pfc;   /**< PFC: a bit for each lossless priority. */
	uint8_t trust; /**< TRUST: enum sluice_trust. */
	uint8_t tcs;   /**< ETS: how many traffic classes the port has. Setting ignores it. */
	uint8_t prio_tc[SLUICE_PRIORITIES]; /**< ETS: each priority's class. */
	/** ETS: each class's percentage, which add up to 100, or a SLUICE_TC_ value. */
	uint8_t tc_bw[SLUICE_PRIORITIES];
	uint8_t dscp_priority[SLUICE_DSCPS]; /**< DSCP_MAP. */
	uint8_t ecn_rp; /**< ECN: a bit for each priority whose QPs slow down for a CNP. */
	uint8_t ecn_np; /**< ECN: a bit for each whose QPs answer a marked packet with a CNP. */
	uint8_t reserved[2];
};

int sluice_qos_query_sized(struct sluice_device *device, struct sluice_qos *qos, size_t size);

/** Reads the parts that the device has and lets this function read, and names them in the mask. */
static inline int sluice_qos_query(struct sluice_device *device, struct sluice_qos *qos)
{
	return sluice_qos_query_sized(device, qos, sizeof(*qos));
}

int sluice_qos_set_sized(struct sluice_device *device, const struct sluice_qos *qos, size_t size);

/**
 * Sets the parts that the mask names, and leaves the rest.
 *
 * @return -EINVAL for a bad value, or -EOPNOTSUPP for a part that this function cannot set, and
 *         then nothing has changed. After a refusal by the firmware some parts may have.
 */
static inline int sluice_qos_set(struct sluice_device *device, const struct sluice_qos *qos)
{
	return sluice_qos_set_sized(device, qos, sizeof(*qos));
}

/**
 * Fills in up to capacity of DCQCN's parameters, and returns how many there are: 0 if the device
 * does not show them. Their names are those of Linux's cc_params, such as "rp_time_reset".
 */
int sluice_dcqcn_query(struct sluice_device *device, struct sluice_counter *parameters,
		       unsigned int capacity);
/** Sets one, for all QPs. Gives -ENOENT for an unknown name, and -EINVAL for a bad value. */
int sluice_dcqcn_set(struct sluice_device *device, const char *name, uint32_t value);

#ifdef __cplusplus
}
#endif

#endif
