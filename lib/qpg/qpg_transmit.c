/* SPDX-License-Identifier: BSD-3-Clause */
/* Transmit children, and the trial that shows whether a card can have them. */
#include <string.h>
#include <unistd.h>

#include "qpg.h"

#define TRIAL_SENDS 200u
#define TRIAL_POLLS_PER_SEND 50u
#define TRIAL_PAUSE_US 200
#define TRIAL_QKEY 1u
#define REMEDY "leave tx_children 0 and send on the parent, or on UD QPs with their own numbers"

static int open_trial(const struct sluice_qpg *group, struct qpg_trial *trial)
{
	struct sluice_cq_attr cq_attr = { .share = sluice_qp_share(group->parent.qp) };
	struct sluice_ah_attr to = { .address_index = group->attr.address_index };
	struct sluice_endpoint self;
	int error = sluice_cq_create(group->device, &cq_attr, &trial->cq);
	struct sluice_qp_attr attr = { .send_cq = trial->cq,
				       .transport = SLUICE_TRANSPORT_UD,
				       .address_index = to.address_index,
				       .send_depth = TRIAL_SENDS,
				       .qkey = TRIAL_QKEY };

	if (error == 0)
		error = sluice_qp_create(group->pd, &attr, &trial->qp);
	if (error == 0)
		error = sluice_qp_endpoint(trial->qp, &self);
	if (error != 0)
		return error;
	to.gid = self.gid;
	memcpy(to.mac, self.mac, sizeof(to.mac));
	return sluice_ah_create(group->pd, &to, &trial->ah);
}

/* Has the QP send to itself until one datagram arrives, and tells what number that carried. */
static int run_trial(const struct sluice_qpg *group, const struct qpg_trial *trial, uint32_t *seen)
{
	struct sluice_sge sge = { group->buffers, QPG_BUFFER_BYTES, sluice_mr_lkey(group->mr) };
	struct sluice_recv receive = { .sges = &sge, .sge_count = 1 };
	struct sluice_send send = { .opcode = SLUICE_OP_SEND,
				    .datagram = { trial->ah, sluice_qp_number(trial->qp),
						  TRIAL_QKEY } };
	struct sluice_completion completion;
	int result = sluice_post_recv(trial->qp, &receive, 1);

	for (uint32_t i = 0; result >= 0 && i < TRIAL_SENDS * TRIAL_POLLS_PER_SEND; i++) {
		if (i % TRIAL_POLLS_PER_SEND == 0)
			result = sluice_post_send(trial->qp, &send, 1);
		if (result >= 0)
			result = sluice_cq_poll(trial->cq, &completion, 1);
		if (result == 1) {
			*seen = completion.source_qpn;
			return completion.status == SLUICE_SUCCESS ? 0 : -EIO;
		}
		usleep(TRIAL_PAUSE_US);
	}
	return result < 0 ? result : -ETIMEDOUT;
}

int qpg_end_trial(struct qpg_trial *trial)
{
	int error = 0;

	DESTROY_PART(error, sluice_ah_destroy, trial->ah);
	DESTROY_PART(error, sluice_qp_destroy, trial->qp);
	DESTROY_PART(error, sluice_cq_destroy, trial->cq);
	return error;
}

/* Linux gives a card no source number but 1, so a card is believed only once it is seen to work. */
int qpg_check_sends_as_parent(struct sluice_qpg *group)
{
	if ((group->capabilities & SLUICE_CAP_TSS) == 0)
		return FAIL(EOPNOTSUPP, "the device lacks SLUICE_CAP_TSS: " REMEDY);
	if ((group->capabilities & SLUICE_CAP_SOFTWARE) != 0)
		return 0;
	uint32_t parent = sluice_qp_number(group->parent.qp);
	uint32_t seen = 0;
	int error = open_trial(group, &group->trial);

	if (error != 0)
		return error;
	error = class_qp_send_as(group->trial.qp, parent);
	/* That is the device's trouble, and says nothing of what it can do. */
	if (error == -EIO || error == -ENOMEM || error == -ENODEV || error == -ETIMEDOUT)
		return error;
	if (error == 0)
		error = run_trial(group, &group->trial, &seen);
	if (error != 0)
		return FAIL(EOPNOTSUPP, "a trial of sending as the parent failed (%s): " REMEDY,
			    strerror(-error));
	if (seen != parent)
		return FAIL(EOPNOTSUPP, "the device sent as QP %#x when told to use %#x: " REMEDY,
			    seen, parent);
	return qpg_end_trial(&group->trial);
}

int sluice_qpg_tx_create_sized(struct sluice_qpg *group, const struct sluice_qp_attr *given,
			       size_t size, struct sluice_qp **result)
{
	struct sluice_qp *child;
	struct sluice_qp_attr attr;

	if (group == NULL || result == NULL)
		return FAIL_NULL("group and child");
	int error = copy_attr_in("sluice_qp_attr", &attr, sizeof(attr), given, size);

	if (error != 0)
		return error;
	LOCKED(&group->lock);
	if (group->tx_count == group->attr.tx_children)
		return FAIL(EINVAL, "this transmit child is surplus: the group declared %u",
			    group->attr.tx_children);
	if ((attr.transport != 0 && attr.transport != SLUICE_TRANSPORT_UD) ||
	    (attr.qkey != 0 && attr.qkey != group->attr.qkey) || (attr.flags & SLUICE_QP_GSI) != 0)
		return FAIL(EINVAL,
			    "a transmit child is a plain UD QP with the group's Q_Key: leave "
			    "transport, qkey and SLUICE_QP_GSI unset");
	attr.transport = SLUICE_TRANSPORT_UD;
	attr.flags |= SLUICE_QP_SINGLE_THREADED;
	attr.qkey = group->attr.qkey;
	attr.recv_depth = 1;
	error = sluice_qp_create(group->pd, &attr, &child);
	if (error != 0)
		return error;
	error = class_qp_send_as(child, sluice_qp_number(group->parent.qp));
	if (error != 0) {
		sluice_qp_destroy(child);
		return error;
	}
	class_qp_set_role(child, QP_CHILD);
	group->tx[group->tx_count++] = child;
	*result = child;
	return 0;
}

int sluice_qpg_tx_destroy(struct sluice_qpg *group, struct sluice_qp *child)
{
	uint32_t place = 0;

	if (child == NULL)
		return 0;
	if (group == NULL)
		return FAIL_NULL("group");
	LOCKED(&group->lock);
	while (place < group->tx_count && group->tx[place] != child)
		place++;
	if (place == group->tx_count)
		return FAIL(EINVAL, "QP %#x is not a transmit child of this group: name its own",
			    sluice_qp_number(child));
	if (qpg_check_stopped(group) != 0)
		return -EBUSY;
	class_qp_set_role(child, QP_ALONE);
	int error = sluice_qp_destroy(child);

	if (error != 0)
		class_qp_set_role(child, QP_CHILD);
	else
		group->tx[place] = group->tx[--group->tx_count];
	return error;
}
