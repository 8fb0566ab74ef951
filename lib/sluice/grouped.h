/* SPDX-License-Identifier: BSD-3-Clause */
/* What the layers above the class may do to a QP, and a program may not. */
#ifndef SLUICE_GROUPED_H
#define SLUICE_GROUPED_H

#include <stdbool.h>
#include <sys/queue.h>

#include <sluice.h>

/* The public calls destroy only a QP that is alone, and do not modify a parent. */
enum qp_role { QP_ALONE, QP_CHILD, QP_PARENT, QP_MEMBER };

void class_qp_set_role(struct sluice_qp *qp, enum qp_role role);
/* Restarts a QP so that its datagrams carry another's number. Needs SLUICE_CAP_TSS. */
int class_qp_send_as(struct sluice_qp *qp, uint32_t source_qpn);
/* A table of size 0 ends the spreading. Needs SLUICE_CAP_RSS. */
int class_qp_spread(struct sluice_qp *parent, const uint8_t *key, const uint32_t *qpns,
		    uint32_t size);

/* A QP cannot be destroyed while a connection has it. */
void class_qp_set_connection(struct sluice_qp *qp, bool has_one);
/* Gives -EBUSY if one has. */
int class_qp_check_no_connection(const struct sluice_qp *qp);
/* False, with rights untouched, if the program has given the QP none. */
bool class_qp_given_rights(const struct sluice_qp *qp, uint32_t *rights);

/* For an object that may outlive its QP. Destroying the QP makes qp NULL. */
struct qp_reference {
	LIST_ENTRY(qp_reference) link;
	struct sluice_qp *qp;
};

void class_qp_refer(struct qp_reference *reference, struct sluice_qp *qp);
void class_qp_drop_reference(struct qp_reference *reference);

#endif
