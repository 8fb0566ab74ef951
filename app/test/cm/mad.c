/* SPDX-License-Identifier: BSD-3-Clause */
#include "mad.h"

uint64_t mad_get(const struct mad *mad, size_t at, size_t bytes)
{
	uint64_t value = 0;

	while (bytes-- > 0)
		value = value << 8 | mad->bytes[at++];
	return value;
}

void mad_set(struct mad *mad, size_t at, size_t bytes, uint64_t value)
{
	for (; bytes-- > 0; value >>= 8)
		mad->bytes[at + bytes] = value;
}

struct mad mad_make(int kind, uint32_t local_id, uint32_t remote_id)
{
	struct mad mad = { { 1, 7, 2, 3 } };

	mad_set(&mad, AT_KIND, 2, kind);
	mad_set(&mad, AT_LOCAL_ID, 4, local_id);
	mad_set(&mad, AT_REMOTE_ID, 4, remote_id);
	return mad;
}

struct mad mad_request_between(const struct sluice_gid *from, const struct sluice_gid *to,
			       uint16_t port, uint32_t id, uint32_t qpn)
{
	struct mad mad = mad_make(REQ, id, 0);

	mad_set(&mad, AT_REQ_SERVICE, 8, 0x01060000 + port);
	mad_set(&mad, AT_REQ_QPN, 3, qpn);
	mad.bytes[AT_REQ_TIMEOUT] = 22 << 3;
	mad.bytes[AT_REQ_MTU] = 3 << 4;
	mad.bytes[AT_REQ_RETRIES] = 15 << 4;
	memcpy(mad.bytes + AT_REQ_LOCAL_GID, from, sizeof(*from));
	memcpy(mad.bytes + AT_REQ_REMOTE_GID, to, sizeof(*to));
	mad.bytes[AT_REQ_IP_HEADER + 1] = (from->bytes[0] == 0 ? 4 : 6) << 4;
	return mad;
}
