/* SPDX-License-Identifier: BSD-3-Clause */
/* The self-tests of multicast and of QP groups. */
#include <string.h>

#include "checks.h"

#define QKEY 0x5e1f
#define CHILDREN 2

static bool replace_with_ud(struct rig *rig, struct rig_end *end, uint32_t flags)
{
	struct sluice_qp_attr attr = {
		.send_cq = end->cq, .transport = SLUICE_TRANSPORT_UD, .flags = flags, .qkey = QKEY
	};

	if (!rig_called(rig, sluice_qp_destroy(end->qp)))
		return false;
	end->qp = NULL;
	return rig_called(rig, sluice_qp_create(rig->pd, &attr, &end->qp));
}

static bool send_to(struct rig *rig, const struct sluice_ah_attr *attr, uint32_t qpn,
		    uint32_t bytes)
{
	struct sluice_completion done;
	struct sluice_ah *ah;

	if (!rig_called(rig, sluice_ah_create(rig->pd, attr, &ah)))
		return false;
	bool posted = rig_post(rig, (struct sluice_send){ .datagram = { ah, qpn, QKEY } }, bytes);

	sluice_ah_destroy(ah);
	return posted && rig_complete(rig, &rig->requester, SLUICE_SUCCESS, &done) &&
	       (done.opcode == SLUICE_OP_SEND || rig_fail(rig, "the sender got its own datagram"));
}

static bool is_what_was_sent(struct rig *rig, const void *payload, uint32_t length, uint32_t bytes)
{
	return (length == bytes && memcmp(payload, rig->requester.bytes, bytes) == 0) ||
	       rig_fail(rig, "the datagram differs from what was sent");
}

static bool reach_members(struct rig *rig, const struct sluice_ah_attr *group, uint32_t bytes)
{
	struct sluice_completion done;

	return rig_called(rig, sluice_multicast_attach(rig->responder.qp, &group->gid)) &&
	       rig_post_receive(rig) && send_to(rig, group, SLUICE_MULTICAST_QPN, bytes) &&
	       rig_complete(rig, &rig->responder, SLUICE_SUCCESS, &done) &&
	       is_what_was_sent(rig, rig->responder.bytes + SLUICE_GRH_BYTES,
				done.length - SLUICE_GRH_BYTES, bytes);
}

static bool blocks_own_copy(struct rig *rig, const struct sluice_ah_attr *group, uint32_t bytes)
{
	struct sluice_sge sge = { rig->responder.bytes + RIG_BYTES / 2, RIG_BYTES / 2,
				  sluice_mr_lkey(rig->responder.mr) };
	struct sluice_recv receive = { .sges = &sge, .sge_count = 1 };
	struct sluice_completion done;
	unsigned int waited = 0;

	if (!rig_called(rig, sluice_multicast_attach(rig->requester.qp, &group->gid)))
		return false;
	bool passed = (sluice_post_recv(rig->requester.qp, &receive, 1) == 1 ||
		       rig_fail(rig, "cannot post a receive")) &&
		      reach_members(rig, group, bytes) && rig_wait(rig, &waited) &&
		      (sluice_cq_poll(rig->requester.cq, &done, 1) == 0 ||
		       rig_fail(rig, "the sender got its own datagram"));

	return rig_called(rig, sluice_multicast_detach(rig->requester.qp, &group->gid)) && passed;
}

/* The frame leaves the port as well, so it goes one hop, to a group kept for documentation. */
bool check_multicast(struct rig *rig, const struct feature *feature)
{
	struct sluice_ah_attr group = { .hop_limit = 1 };
	char own[SLUICE_GID_TEXT_BYTES];

	if (!rig_called(rig, sluice_address_gid(rig->device, 0, &group.gid)))
		return false;
	bool is_ipv6 = strchr(sluice_gid_format(&group.gid, own), ':') != NULL;

	if (!rig_called(rig,
			sluice_gid_parse(is_ipv6 ? "ff02::db8:0:1" : "233.252.0.1", &group.gid)) ||
	    !replace_with_ud(rig, &rig->requester, feature->flags) ||
	    !replace_with_ud(rig, &rig->responder, 0))
		return false;
	bool passed = feature->flags != 0 ? blocks_own_copy(rig, &group, feature->bytes)
					  : reach_members(rig, &group, feature->bytes);
	int error = sluice_multicast_detach(rig->responder.qp, &group.gid);

	return passed && rig_called(rig, error);
}

struct family {
	struct sluice_qpg *group;
	struct sluice_qpg_rx *rx[CHILDREN];
	struct sluice_qp *tx[CHILDREN];
};

/* The requester sends to the parent, with a table that names only this child. */
static bool reach_child(struct rig *rig, const struct family *family, uint16_t child,
			uint32_t source_qpn, uint32_t bytes)
{
	struct sluice_qpg_datagram datagram;
	struct sluice_ah_attr attr = { 0 };
	struct sluice_endpoint parent;
	unsigned int waited = 0;

	if (!rig_called(rig, sluice_qpg_set_table(family->group, &child, 1)) ||
	    !rig_called(rig, sluice_qp_endpoint(sluice_qpg_parent(family->group), &parent)))
		return false;
	attr.gid = parent.gid;
	memcpy(attr.mac, parent.mac, sizeof(attr.mac));
	if (!send_to(rig, &attr, parent.qpn, bytes))
		return false;
	for (unsigned int turn = 0;; turn = (turn + 1) % CHILDREN) {
		int count = sluice_qpg_receive(family->rx[turn], &datagram, 1);

		if (count < 0)
			return rig_fail(rig, "cannot receive: %s", strerror(-count));
		if (count > 0 && (turn != child || datagram.source_qpn != source_qpn))
			return rig_fail(rig, "child %u got from QP %#x what was for %u, from %#x",
					turn, datagram.source_qpn, child, source_qpn);
		if (count > 0)
			return is_what_was_sent(rig, datagram.payload, datagram.length, bytes);
		if (!rig_wait(rig, &waited))
			return false;
	}
}

static bool use_family(struct rig *rig, struct family *family, bool transmits, uint32_t bytes)
{
	struct sluice_qp_attr attr = { .send_cq = rig->requester.cq };
	struct sluice_qp *plain = rig->requester.qp;
	uint32_t source = sluice_qp_number(transmits ? sluice_qpg_parent(family->group) : plain);
	bool passed = true;

	for (uint32_t i = 0; passed && i < CHILDREN; i++)
		passed = rig_called(rig,
				    sluice_qpg_rx_create(family->group,
							 &(struct sluice_qpg_rx_attr){ .index = i },
							 &family->rx[i])) &&
			 (!transmits || rig_called(rig, sluice_qpg_tx_create(family->group, &attr,
									     &family->tx[i])));
	passed = passed && rig_called(rig, sluice_qpg_start(family->group));
	for (uint16_t i = 0; passed && i < CHILDREN; i++) {
		rig->requester.qp = transmits ? family->tx[i] : plain;
		passed = reach_child(rig, family, i, source, bytes);
	}
	rig->requester.qp = plain;
	return passed;
}

bool check_qp_group(struct rig *rig, const struct feature *feature)
{
	bool transmits = (feature->needs & SLUICE_CAP_TSS) != 0;
	struct sluice_qpg_attr attr = { .rx_children = CHILDREN,
					.tx_children = transmits ? CHILDREN : 0,
					.depth = 4,
					.qkey = QKEY };
	struct family family = { 0 };

	if (!replace_with_ud(rig, &rig->requester, 0) ||
	    !rig_called(rig, sluice_qpg_create(rig->pd, &attr, &family.group)))
		return false;
	bool passed = use_family(rig, &family, transmits, feature->bytes);

	sluice_qpg_stop(family.group);
	for (size_t i = 0; i < CHILDREN; i++) {
		sluice_qpg_rx_destroy(family.rx[i]);
		sluice_qpg_tx_destroy(family.group, family.tx[i]);
	}
	sluice_qpg_destroy(family.group);
	return passed;
}
