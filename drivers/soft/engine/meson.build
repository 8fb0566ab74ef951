# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files('last_acks.c', 'standby.c', 'standby_thread.c')
