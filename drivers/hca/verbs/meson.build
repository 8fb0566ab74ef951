# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'hca_address.c',
    'hca_attributes.c',
    'hca_counters.c',
    'hca_cq.c',
    'hca_dcqcn.c',
    'hca_dct.c',
    'hca_events.c',
    'hca_link.c',
    'hca_mkey.c',
    'hca_notify.c',
    'hca_qos.c',
    'hca_qp.c',
    'hca_qp_state.c',
    'hca_srq.c',
)
