# SPDX-License-Identifier: BSD-3-Clause
test('embed', executable('sluice-test-embed',
    files(
        'main.c',
        'sleep.c',
        'tidy.c',
    ),
    dependencies: [fixture_dep, sluice_dep, dpdk],
), timeout: 300)
