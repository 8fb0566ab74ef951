# SPDX-License-Identifier: BSD-3-Clause
sources = files('arbiter.c', 'last_acks.c', 'round.c', 'sleep.c', 'standby.c', 'standby_thread.c')
