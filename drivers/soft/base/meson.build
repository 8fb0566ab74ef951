# SPDX-License-Identifier: BSD-3-Clause
sources = files('biased_lock.c', 'doorbell_set.c', 'priority.c', 'rcu.c', 'share.c', 'table.c', 'timer.c')
