# SPDX-License-Identifier: BSD-3-Clause
nic_sources = files(
    'client.c', 'commands.c', 'config_space.c', 'function.c', 'guest_memory.c', 'main.c', 'server.c',
)
