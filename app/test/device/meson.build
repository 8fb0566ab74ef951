# SPDX-License-Identifier: BSD-3-Clause
test('device', executable('sluice-test-device',
    files(
        'lane.c',
        'main.c',
        'property.c',
    ),
    dependencies: [fixture_dep, sluice_internal_dep],
), timeout: 300)
