/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each of these includes every x86 intrinsic, and parsing those takes longer than compiling most
 * files. So they are parsed once. A file must still include what it uses: clang-tidy reads it
 * without this header.
 */
#include <rte_config.h>

#include <rte_cycles.h>
#include <rte_ether.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_ring.h>
#include <rte_spinlock.h>
