# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files('group.c', 'inspect.c', 'run.c', 'task.c')
