/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * The local link, which joins the software HCAs of one user's processes: "soft,local=NAME".
 *
 * Unless ip= is given, a member has its MAC's link-local IPv6 address at index 0 and an address in
 * 127.0.0.0/8, though never in 127.0.0.0/16, at index 1. doc/reference/devices.md is the guide.
 */
#ifndef SLUICE_LOCAL_H
#define SLUICE_LOCAL_H

#include <stdint.h>

#include <sluice_device.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Returns the link's folder, which only this user can enter, or NULL if the device is on no local
 * link. It is valid until the device is closed.
 *
 * Members may keep files of their own there. The link leaves alone every name that does not begin
 * with a MAC address, as 02:53:4c:01:02:03.
 */
const char *sluice_local_folder(const struct sluice_device *device);

/**
 * Works out the MAC from either of the addresses that the link gives a member, without asking
 * whether that member exists. Gives -ENOENT for any other address, and on a device that is on no
 * local link. Never logs.
 */
int sluice_local_mac(const struct sluice_device *device, const struct sluice_gid *gid,
		     uint8_t mac[6]);

#ifdef __cplusplus
}
#endif

#endif
