/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the software HCA offers beyond a ConnectX. A driver may use these only after QUERY_ADAPTER
 * has shown HW_EXTENSION_VENDOR_ID: a locally administered OUI, which no manufacturer can have.
 */
#ifndef SLUICE_HW_EXTENSION_H
#define SLUICE_HW_EXTENSION_H

#include "datagram_hash.h"

#define HW_EXTENSION_VENDOR_ID 0x02534cu

/* Its output is the 16-byte header, then as many big-endian 64-bit counters as there is room for.
 */
#define HW_CMD_EXTENSION_QUERY_COUNTERS 0xf000

/*
 * FLUSH: a control segment whose immediate is the FETH, then a remote segment with the length in
 * its last word. ATOMIC WRITE: a control segment, a remote segment and 8 bytes of data.
 */
#define HW_WQE_EXTENSION_FLUSH 0x1c
#define HW_WQE_EXTENSION_ATOMIC_WRITE 0x1d

enum hw_feth {
	HW_FLUSH_VISIBILITY = 1 << 0,
	HW_FLUSH_PERSISTENCE = 1 << 1,
	HW_FLUSH_WHOLE_REGION = 1 << 4,
};

/*
 * The flush rights, as HW_FLUSH_VISIBILITY and HW_FLUSH_PERSISTENCE, are a reserved byte of the
 * mkey context and one of the QP context. A QP takes them whenever it takes its write right.
 * CREATE_MKEY gives HW_STATUS_BAD_RESOURCE_STATE for memory that cannot persist.
 */
#define HW_EXTENSION_MKEY_FLUSH_BYTE 0x0b
#define HW_EXTENSION_QP_FLUSH_BYTE 0x77

/*
 * Spreads the datagrams for the UD QP that it names over other QPs of its PD, by the low bits of
 * datagram_hash(). The table follows the 16-byte header. A size of 0 ends the spreading.
 */
#define HW_CMD_EXTENSION_SET_RSS 0xf001
#define HW_EXTENSION_MAX_RSS_TABLE 512

struct hw_rss_table {
	uint8_t key[DATAGRAM_HASH_KEY_BYTES];
	uint32_t size; /* big-endian, like the QPNs */
	uint32_t children[];
};

/* Gives the region that it names the remote rights of the mkey context after the header. */
#define HW_CMD_EXTENSION_SET_MKEY_RIGHTS 0xf002

enum hw_extension_counter {
#define COUNTER(name) HW_COUNTER_##name,
#include "extension_counters.def"
#undef COUNTER
	HW_EXTENSION_COUNTERS
};

#endif
