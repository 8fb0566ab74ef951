# SPDX-License-Identifier: BSD-3-Clause
info_sources = files('check_channel.c', 'checks.c', 'describe.c', 'flush_checks.c', 'main.c', 'rig.c', 'selftest.c')
