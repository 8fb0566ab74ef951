/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls for a device that lives in this process: its sleep, its local link, its shared port. */
#include <poll.h>
#include <string.h>

#include <rte_cycles.h>

#include "class.h"

static bool can_sleep(const struct sluice_device *device, unsigned int share)
{
	return device != NULL && (device->attr.capabilities & SLUICE_CAP_INLINE_PROGRESS) != 0 &&
	       share < device->attr.shares;
}

int sluice_device_sleep_begin(struct sluice_device *device, unsigned int share,
			      uint64_t *timeout_ns)
{
	if (device == NULL || timeout_ns == NULL)
		return FAIL_NULL("device and timeout_ns");
	if (share >= device->attr.shares)
		return check_limit("the share", share, device->attr.shares - 1);
	if (!can_sleep(device, share))
		return FAIL(EOPNOTSUPP, "%s runs by itself: wait for its completions instead",
			    device->attr.name);
	return device->ops->sleep_begin(device, share, timeout_ns);
}

void sluice_device_sleep_end(struct sluice_device *device, unsigned int share)
{
	if (can_sleep(device, share))
		device->ops->sleep_end(device, share);
}

void sluice_device_wake(struct sluice_device *device, unsigned int share)
{
	if (can_sleep(device, share))
		device->ops->wake(device, share);
}

uint64_t sluice_device_rounds(const struct sluice_device *device, unsigned int share)
{
	return can_sleep(device, share) ? device->ops->rounds(device, share) : 0;
}

int sluice_device_wait(struct sluice_device *device, unsigned int share, int timeout_ms)
{
	uint64_t ns = 0;
	struct pollfd wait = { .fd = sluice_device_sleep_begin(device, share, &ns),
			       .events = POLLIN };

	if (wait.fd < 0)
		return wait.fd == -EAGAIN ? 0 : wait.fd;
	if (timeout_ms >= 0)
		ns = RTE_MIN(ns, (uint64_t)timeout_ms * (NS_PER_S / MS_PER_S));
	struct timespec limit = { .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
	int error =
		ppoll(&wait, 1, ns != SLUICE_SLEEP_FOREVER ? &limit : NULL, NULL) < 0 ? -errno : 0;

	sluice_device_sleep_end(device, share);
	return error;
}

int sluice_standby_stop(struct sluice_device *device)
{
	if (device == NULL)
		return FAIL_NULL("device");
	return can_sleep(device, 0) ? device->ops->standby_stop(device) : 0;
}

int sluice_standby_run(struct sluice_device *device, struct pollfd *fds, unsigned int count,
		       int timeout_ms, uint32_t flags)
{
	if (device == NULL || (fds == NULL && count != 0))
		return FAIL_NULL("device and fds");
	if (check_bits("the flags to stand by", flags, SLUICE_STANDBY_EAGER) != 0)
		return -EOPNOTSUPP;
	if (!can_sleep(device, 0)) {
		int ready = poll(fds, count, timeout_ms);

		return ready < 0 ? -errno : ready;
	}
	uint64_t ns = timeout_ms < 0 ? UINT64_MAX : (uint64_t)timeout_ms * (NS_PER_S / MS_PER_S);

	return device->ops->standby_run(device, fds, count, ns, flags != 0);
}

const char *sluice_local_folder(const struct sluice_device *device)
{
	return device != NULL ? device->local_folder : NULL;
}

int sluice_local_mac(const struct sluice_device *device, const struct sluice_gid *gid,
		     uint8_t mac[6])
{
	uint8_t candidate[6];
	struct sluice_gid given;

	if (gid == NULL || mac == NULL)
		return -EINVAL;
	if (sluice_local_folder(device) == NULL)
		return -ENOENT;
	/* Both addresses end as the MAC does. */
	memcpy(candidate, LOCAL_MAC_PREFIX, LOCAL_MAC_PREFIX_BYTES);
	memcpy(candidate + LOCAL_MAC_PREFIX_BYTES, gid->bytes + 13, 3);
	if (!class_local_ipv4_of(candidate, &given))
		return -ENOENT;
	if (!gid_is_ipv4(gid))
		given = gid_link_local_of(candidate);
	if (memcmp(&given, gid, sizeof(given)) != 0)
		return -ENOENT;
	memcpy(mac, candidate, sizeof(candidate));
	return 0;
}

int sluice_port_take(struct sluice_device *device, unsigned int share, struct rte_mbuf **frames,
		     uint16_t count, uint32_t flags)
{
	if (!device->shares_port)
		return -ENOTCONN;
	if (share >= device->attr.shares)
		return -EINVAL;
	if ((flags & ~SLUICE_TAKE_COPY_NEIGHBOURS) != 0)
		return -EOPNOTSUPP;
	return device->ops->port_take(device, share, frames, count, flags != 0);
}
