# SPDX-License-Identifier: BSD-3-Clause
sources = files(
    'dc.c',
    'dcqcn.c',
    'deliver.c',
    'early.c',
    'flush_icrc.c',
    'qp_turn.c',
    'requester.c',
    'requester_recovery.c',
    'requester_response.c',
    'responder.c',
    'responder_flush.c',
    'responder_reply.c',
    'transmit.c',
    'unreliable.c',
)
