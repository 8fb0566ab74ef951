# SPDX-License-Identifier: BSD-3-Clause
sources += files(
    'caps.c',
    'flow_entry_commands.c',
    'flow_match.c',
    'flow_table_commands.c',
    'frame.c',
    'hash.c',
    'receive.c',
    'receive_plain.c',
    'rq_commands.c',
    'send.c',
    'sq_commands.c',
    'steering.c',
    'sum.c',
    'tir_commands.c',
    'work_queue.c',
)
