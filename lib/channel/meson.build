# SPDX-License-Identifier: BSD-3-Clause
sources = files('group.c', 'inspect.c', 'run.c', 'task.c')
