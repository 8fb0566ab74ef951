/* SPDX-License-Identifier: BSD-3-Clause */
/**
 * @file
 * Sluice: RDMA for DPDK programs.
 *
 * Objects have their verbs meaning. Make them in this order and destroy them in the reverse:
 * device, protection domain, memory regions and completion queues, queue pairs.
 *
 * - A call returns 0 or a count, or else a negative errno. A control call that fails also logs one
 *   line with the cause and the remedy, which sluice_last_error() repeats. Post and poll never log.
 * - An unknown flag, mask bit or field gives -EOPNOTSUPP, as does what the device lacks. An object
 *   in use gives -EBUSY, and one of another device, share or PD gives -EXDEV.
 * - A control call gives -EINVAL for a NULL that it has no meaning for, and destroying NULL does
 *   nothing. Post, poll and the calls that cannot fail do not look for NULL.
 * - Control calls are thread-safe. A queue made with a SINGLE_THREADED flag belongs to one thread
 *   at a time, for its control calls too; any other queue may be shared. A build with thread
 *   checks gives a second thread -EBUSY, and logs it. Nothing may use an object while it is
 *   destroyed.
 * - A timeout is negative for no limit. When it is up, an "await" call gives -ETIMEDOUT, and any
 *   other gives 0.
 * - Zero an attribute structure and set what you need: zero always asks for the default. Inline
 *   wrappers pass its size to the *_sized functions, so that it can grow. Other structures keep
 *   their size.
 * - Results may gain flags, statuses and event types: pass over those that you do not know.
 * - Every number is in host byte order.
 */
#ifndef SLUICE_H
#define SLUICE_H

#include <sluice_channel.h>
#include <sluice_cm.h>
#include <sluice_counts.h>
#include <sluice_cq.h>
#include <sluice_datagram.h>
#include <sluice_dc.h>
#include <sluice_device.h>
#include <sluice_eal.h>
#include <sluice_ethernet.h>
#include <sluice_event.h>
#include <sluice_flush.h>
#include <sluice_frames.h>
#include <sluice_keys.h>
#include <sluice_link.h>
#include <sluice_local.h>
#include <sluice_memory.h>
#include <sluice_multicast.h>
#include <sluice_neigh.h>
#include <sluice_notify.h>
#include <sluice_port.h>
#include <sluice_qos.h>
#include <sluice_qp.h>
#include <sluice_qpg.h>
#include <sluice_sleep.h>
#include <sluice_srq.h>
#include <sluice_work.h>

#endif
