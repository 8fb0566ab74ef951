/* SPDX-License-Identifier: BSD-3-Clause */
/* This end's device, as the options describe it. */
#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include <sluice.h>

#include "options.h"

#define FOLDER_BYTES 96

struct device {
	struct sluice_device *handle;
	struct sluice_pd *pd;
	struct sluice_device_attr attr;
};

/* Registered, zeroed memory. */
struct region {
	char *bytes;
	size_t length;
	bool from_dpdk;
	char *path; /* of the temporary file that it maps, or NULL */
	struct sluice_mr *mr;
};

/* False for a software HCA that has been given no port. */
bool device_has_wire(const struct options *options);
bool device_is_local(const struct options *options);
bool device_injects_faults(const struct options *options);

/* Starts the EAL too. With a folder, the wire is a memif link whose socket is there. */
int device_open(struct device *device, const struct options *options, const char *folder,
		bool server);
/* The same, once the EAL is running. */
int device_attach(struct device *device, const struct options *options, const char *folder,
		  bool server);
int device_wait_link(struct device *device, const struct options *options);
/* These fail if a capture or a trace is cut short. */
int device_detach(struct device *device);
/* Ends the EAL too. */
int device_close(struct device *device);
/* -1 for a device that does not count them. */
int64_t device_retransmits(const struct device *device);

static inline bool event_is_error(const struct sluice_event *event)
{
	return event->type != SLUICE_EVENT_LINK_UP && event->type != SLUICE_EVENT_LINK_DOWN &&
	       event->type != SLUICE_EVENT_QP_ESTABLISHED;
}

int region_create(struct region *region, const struct device *device, size_t length,
		  uint32_t access);
/* For the PD's own lkey and for fast regions. Without any access it is not registered. */
int region_create_in_dpdk(struct region *region, const struct device *device, size_t length,
			  uint32_t access);
void region_destroy(struct region *region);

/* A private folder for the memif socket. Making it again gives the same one. */
const char *link_folder_make(void);
void link_folder_remove(void);

#endif
