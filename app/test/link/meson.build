# SPDX-License-Identifier: BSD-3-Clause
test('link', executable('sluice-test-link',
    files('local.c', 'main.c', 'members.c', 'processes.c', 'shared.c', 'sleep.c', 'strangers.c'),
    dependencies: [fixture_dep, sluice_internal_dep, ring_port],
), timeout: 600)
