/* SPDX-License-Identifier: BSD-3-Clause */
/* QP 1, on which the CM's messages travel. */
#ifndef SLUICE_CM_GSI_H
#define SLUICE_CM_GSI_H

#include <sluice.h>

#include "message.h"

#define GSI_DEPTH 256

/* The other end of a message, and our address toward it. */
struct cm_peer {
	struct sluice_gid gid;
	uint8_t mac[6];
	uint32_t address_index;
};

struct gsi {
	struct sluice_device *device;
	struct sluice_pd *pd;
	struct sluice_cq *send_cq;
	struct sluice_cq *recv_cq;
	struct sluice_qp *qp;
	struct sluice_mr *mr;
	uint32_t sent;
	uint32_t completed;
	struct gsi_buffers {
		uint8_t out[GSI_DEPTH][CM_MAD_BYTES];
		uint8_t in[GSI_DEPTH][SLUICE_GRH_BYTES + CM_MAD_BYTES];
	} * buffers;
};

/* Closing is safe after a failure to open or to close. It first lets the last messages leave. */
int gsi_open(struct gsi *gsi, struct sluice_device *device, uint32_t share);
int gsi_close(struct gsi *gsi);
/* A message that cannot be sent is lost, as it could be on the wire. */
void gsi_send(struct gsi *gsi, const struct cm_peer *peer, const struct cm_message *message);

enum { GSI_EMPTY, GSI_IGNORED, GSI_MESSAGE };
/* Gives one of those, or an error. The peer gets all but its MAC. */
int gsi_receive(struct gsi *gsi, struct cm_peer *peer, struct cm_message *message);

#endif
