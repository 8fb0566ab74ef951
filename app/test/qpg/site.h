/* SPDX-License-Identifier: BSD-3-Clause */
/* Two devices over memif, each with an IPv4 and an IPv6 address, and datagrams between them. */
#ifndef SLUICE_TEST_QPG_SITE_H
#define SLUICE_TEST_QPG_SITE_H

#include "fixture.h"

#define QKEY 0x5151
#define SHARES 3
#define FLOW_BYTES 32

enum { IPV4, IPV6 }; /* address indexes */

struct site {
	struct fixture near;
	struct fixture far;
};

void site_open(struct site *site, const char *near_arguments, const char *far_arguments);
/* For cmocka: the near device has this profile. */
int site_setup_full(void **state);
int site_setup_connectx(void **state);
int site_teardown(void **state);
#define SITE_RUN(name, tests) \
	(cmocka_run_group_tests_name(name, tests, site_setup_full, site_teardown) + \
	 cmocka_run_group_tests_name(name " on connectx", tests, site_setup_connectx, \
				     site_teardown))
void site_close(struct site *site);
/* Lets both devices deliver all that has been sent. */
void site_settle(const struct site *site);

/* A UD QP with 16 receives of 4200 bytes posted; receive n has the id n. */
void ud_create(struct fixture *fixture, struct end *end, uint32_t share, uint32_t flags);
#define UD_STRIDE 4200
struct sluice_ah *ah_to_device(const struct fixture *from, const struct fixture *to, int family);
struct sluice_ah *ah_to_group(const struct fixture *from, const char *group);
struct sluice_gid gid_of(const char *text);
/* Sends the first bytes of the end's memory, and waits until they have left. */
void ud_send(const struct site *site, const struct end *from, struct sluice_send_datagram to,
	     uint32_t length);

/* A UDP packet of FLOW_BYTES whose addresses and ports depend on the flow. */
struct flow_tag {
	uint16_t flow;
	uint16_t sequence;
};
void flow_write(uint8_t *packet, struct flow_tag tag);
struct flow_tag flow_read(const struct sluice_qpg_datagram *datagram);

#define MOST_CHILDREN 8
struct family {
	struct sluice_qpg_attr attr;
	struct sluice_qpg *group;
	struct sluice_qpg_rx *rx[MOST_CHILDREN];
	uint32_t qpn;
};

/* Makes a group on the near device, and its receive children on all the shares. */
void family_create(const struct site *site, struct family *family, struct sluice_qpg_attr attr);
void family_destroy(struct family *family);

int test_hash(void);
int test_multicast(void);
int test_rules(void);
int test_spreading(void);

#endif
