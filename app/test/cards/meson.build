# SPDX-License-Identifier: BSD-3-Clause
test('cards', executable('sluice-test-cards',
    files(
        'capabilities.c',
        'features.c',
        'habits.c',
        'main.c',
    ),
    dependencies: [fixture_dep, sluice_internal_dep],
), timeout: 300)
