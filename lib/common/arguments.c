/* SPDX-License-Identifier: BSD-3-Clause */
#include "arguments.h"

int copy_attr_in(const char *what, void *ours, size_t our_size, const void *theirs,
		 size_t their_size)
{
	memset(ours, 0, our_size);
	if (theirs == NULL)
		return 0;
	for (size_t i = our_size; i < their_size; i++) {
		if (((const uint8_t *)theirs)[i] != 0)
			return FAIL(EOPNOTSUPP,
				    "%s sets a field that Sluice %s does not know: zero it, or use "
				    "a newer library",
				    what, SLUICE_VERSION);
	}
	memcpy(ours, theirs, RTE_MIN(our_size, their_size));
	return 0;
}

int check_bits(const char *what, uint32_t bits, uint32_t known)
{
	if ((bits & ~known) == 0)
		return 0;
	return FAIL(EOPNOTSUPP, "unknown bits %#x in %s: clear them, or use a newer library",
		    bits & ~known, what);
}

int check_limit(const char *what, uint32_t value, uint32_t limit)
{
	if (value <= limit)
		return 0;
	return FAIL(EINVAL, "%s is %u: give at most %u", what, value, limit);
}

uint8_t endpoint_capabilities(uint64_t device)
{
	return (device & SLUICE_CAP_FLUSH_VISIBILITY ? SLUICE_ENDPOINT_FLUSH_VISIBILITY : 0) |
	       (device & SLUICE_CAP_FLUSH_PERSISTENCE ? SLUICE_ENDPOINT_FLUSH_PERSISTENCE : 0) |
	       (device & SLUICE_CAP_ATOMIC_WRITE ? SLUICE_ENDPOINT_ATOMIC_WRITE : 0);
}

void qp_params_overlay(struct sluice_qp_params *params, const struct sluice_qp_params *given)
{
#define TAKE(name, field) \
	params->field = (given->mask & SLUICE_QP_PARAM_##name) ? given->field : params->field
	TAKE(ACCESS, access);
	TAKE(MTU, mtu);
	TAKE(RESPONDER_DEPTH, responder_depth);
	TAKE(TRAFFIC_CLASS, traffic_class);
	TAKE(SERVICE_LEVEL, service_level);
	TAKE(HOP_LIMIT, hop_limit);
	TAKE(RNR_TIMER, rnr_timer);
	TAKE(SEND_PSN, send_psn);
	TAKE(INITIATOR_DEPTH, initiator_depth);
	TAKE(ACK_TIMEOUT, ack_timeout);
	TAKE(RETRIES, retries);
	TAKE(RNR_RETRIES, rnr_retries);
	TAKE(QKEY, qkey);
#undef TAKE
	params->mask = given->mask;
}

int qp_params_check_ranges(const struct sluice_qp_params *params)
{
	if (check_limit("service_level", params->service_level, MAX_SERVICE_LEVEL) != 0 ||
	    check_limit("rnr_timer", params->rnr_timer, MAX_TIMER_CODE) != 0 ||
	    check_limit("ack_timeout", params->ack_timeout, MAX_TIMER_CODE) != 0 ||
	    check_limit("retries", params->retries, MAX_RETRIES) != 0)
		return -EINVAL;
	return check_limit("rnr_retries", params->rnr_retries, MAX_RETRIES);
}
