/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening, closing and querying devices, and checking what they can do. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_lcore.h>

#include "class.h"
#include "deadline.h"
#include "descriptors.h"
#include "output.h"
#include "qos_arguments.h"

#define LINK_POLL_MICROSECONDS 1000
#define NANOSECONDS_PER_MILLISECOND 1000000

void class_device_init(struct sluice_device *device, const struct sluice_ops *ops)
{
	device->ops = ops;
	pthread_mutex_init(&device->lock, NULL);
	TAILQ_INIT(&device->sources);
}

void class_device_fini(struct sluice_device *device)
{
	wakeup_close(&device->event_wakeup);
	pthread_mutex_destroy(&device->lock);
}

int class_need(const struct sluice_device *device, bool wanted, uint64_t capability,
	       const char *name)
{
	if (!wanted || (device->attr.capabilities & capability) != 0)
		return 0;
	return FAIL(EOPNOTSUPP, "%s lacks %s: leave out what needs it, or use another device",
		    device->attr.name, name);
}

int class_check_access(const struct sluice_device *device, uint32_t access, uint32_t known)
{
	if (CLASS_NEED(device, access & SLUICE_ACCESS_REMOTE_ATOMIC, SLUICE_CAP_ATOMIC) != 0 ||
	    CLASS_NEED(device, access & SLUICE_ACCESS_FLUSH_VISIBILITY,
		       SLUICE_CAP_FLUSH_VISIBILITY) != 0 ||
	    CLASS_NEED(device, access & SLUICE_ACCESS_FLUSH_PERSISTENCE,
		       SLUICE_CAP_FLUSH_PERSISTENCE) != 0)
		return -EOPNOTSUPP;
	return check_bits("the access rights", access, known);
}

int class_check_qp_access(const struct sluice_device *device, uint32_t access)
{
	/* As in Linux, either capability allows both rights. A region still needs the very one. */
	if ((device->attr.capabilities &
	     (SLUICE_CAP_FLUSH_VISIBILITY | SLUICE_CAP_FLUSH_PERSISTENCE)) != 0)
		access &= ~SLUICE_FLUSH_ACCESS;
	return class_check_access(device, access, SLUICE_ACCESS_LOCAL_WRITE | CLASS_REMOTE_ACCESS);
}

static int open_with_arguments(const char *name, struct devargs *args,
			       struct sluice_device **result)
{
	struct sluice_device *device;
	struct address_defaults defaults;
	struct qos_arguments qos;
	int error = class_read_address_arguments(args, &defaults);

	if (error == 0)
		error = class_read_qos_arguments(args, &qos);
	if (error == 0)
		error = driver_ops.open(name, args, &device);
	if (error != 0)
		return error;
	device->address_defaults = defaults;
	error = class_apply_qos_arguments(device, &qos);
	if (error == 0)
		error = class_add_first_addresses(device, args);
	if (error != 0) {
		device->ops->close(device);
		return error;
	}
	class_telemetry_add(device);
	*result = device;
	return 0;
}

int sluice_device_open(const char *spec, struct sluice_device **device)
{
	char name[sizeof((*device)->attr.name)];
	struct devargs *args;

	if (spec == NULL || device == NULL)
		return FAIL_NULL("spec and device");
	if (rte_lcore_count() == 0)
		return FAIL(EPERM, "the EAL is not started: call sluice_eal_init() or "
				   "rte_eal_init() before opening a device, and link a static DPDK "
				   "only to libsluice.a");
	descriptors_reserve_standard();
	size_t length = strcspn(spec, ",");

	(void)snprintf(name, sizeof(name), "%.*s", (int)length, spec);
	int error = devargs_parse(spec + length + (spec[length] == ','), &args);

	if (error != 0)
		return error;
	error = open_with_arguments(name, args, device);
	devargs_free(args);
	return error;
}

int sluice_device_close(struct sluice_device *device)
{
	if (device == NULL)
		return 0;
	class_lock(device);
	if (device->pds != 0 || device->cqs != 0)
		return class_unlock(
			device, FAIL(EBUSY, "%s still has %u PDs and %u CQs: destroy them first",
				     device->attr.name, device->pds, device->cqs));
	if (device->xrcds != 0)
		return class_unlock(device,
				    FAIL(EBUSY, "%s still has %u XRC domains: destroy them first",
					 device->attr.name, device->xrcds));
	if (device->notifiers != 0)
		return class_unlock(device,
				    FAIL(EBUSY, "%s still has %u notifiers: destroy them first",
					 device->attr.name, device->notifiers));
	class_unlock(device, 0);
	class_telemetry_remove(device);
	(void)output_take_loss();
	device->ops->close(device);
	return output_take_loss();
}

int sluice_device_list(struct sluice_device_entry *entries, unsigned int capacity)
{
	if (entries == NULL && capacity != 0)
		return FAIL_NULL("entries");
	return driver_ops.list(entries, capacity);
}

static int link_up(struct sluice_device *device)
{
	class_lock(device);
	return class_unlock(device, device->ops->link_up(device));
}

int sluice_device_query_sized(struct sluice_device *device, struct sluice_device_attr *attr,
			      size_t size)
{
	if (device == NULL || attr == NULL)
		return FAIL_NULL("device and attr");
	struct sluice_device_attr now = device->attr;
	int up = link_up(device);

	if (up < 0)
		return up;
	now.link_up = up;
	copy_attr_out(attr, size, &now, sizeof(now));
	return 0;
}

int sluice_device_await_link(struct sluice_device *device, int timeout_ms)
{
	uint64_t deadline = deadline_of(timeout_ms);
	int up;

	if (device == NULL)
		return FAIL_NULL("device");
	while ((up = link_up(device)) == 0) {
		if (deadline_passed(deadline))
			return FAIL(ETIMEDOUT,
				    "the link of %s is still down after %d ms: check the cable, or "
				    "start the other end",
				    device->attr.name, timeout_ms);
		for (unsigned int share = 0; share < device->attr.shares; share++)
			device->ops->progress(device, share);
		usleep(LINK_POLL_MICROSECONDS);
	}
	return RTE_MIN(up, 0);
}

void sluice_device_progress(struct sluice_device *device, unsigned int share)
{
	if (share < device->attr.shares)
		device->ops->progress(device, share);
}

int sluice_clock_read(struct sluice_device *device, uint64_t *ticks)
{
	if (device == NULL || ticks == NULL)
		return FAIL_NULL("device and ticks");
	if ((device->attr.capabilities & SLUICE_CAP_TIMESTAMP) == 0)
		return FAIL(EOPNOTSUPP, "%s has no free-running clock", device->attr.name);
	return device->ops->clock_read(device, ticks);
}

uint64_t sluice_clock_to_ns(const struct sluice_device *device, uint64_t ticks)
{
	uint64_t khz = device->attr.core_clock_khz;

	if (khz == 0)
		return 0;
	ticks &= device->attr.timestamp_mask;
	/* Whole milliseconds apart from the rest, so that no product overflows. */
	return ticks / khz * NANOSECONDS_PER_MILLISECOND +
	       ticks % khz * NANOSECONDS_PER_MILLISECOND / khz;
}

int sluice_device_counters(struct sluice_device *device, struct sluice_counter *counters,
			   unsigned int capacity)
{
	struct sluice_counter all[SLUICE_MAX_COUNTERS];

	if (device == NULL || (counters == NULL && capacity != 0))
		return FAIL_NULL("device and counters");
	class_lock(device);
	int count = class_unlock(device, device->ops->counters(device, all));

	for (int i = 0; i < count && (unsigned int)i < capacity; i++)
		counters[i] = all[i];
	return count;
}

int sluice_device_counter(struct sluice_device *device, const char *name, uint64_t *value)
{
	struct sluice_counter all[SLUICE_MAX_COUNTERS];

	if (name == NULL || value == NULL)
		return FAIL_NULL("name and value");
	int count = sluice_device_counters(device, all, RTE_DIM(all));

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++) {
		if (strcmp(all[i].name, name) == 0) {
			*value = all[i].value;
			return 0;
		}
	}
	return FAIL(ENOENT, "%s has no counter \"%s\": sluice_device_counters() lists those it has",
		    device->attr.name, name);
}
