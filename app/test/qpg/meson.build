# SPDX-License-Identifier: BSD-3-Clause
test('qpg', executable('sluice-test-qpg',
    files('hash.c', 'main.c', 'multicast.c', 'rules.c', 'site.c', 'spreading.c'),
    dependencies: [fixture_dep, sluice_internal_dep],
), timeout: 600)
