# SPDX-License-Identifier: BSD-3-Clause
test('orders', executable('sluice-test-orders', 'native.c', 'orders.c',
    dependencies: [fixture_dep, sluice_dep],
), timeout: 600)
if has_verbs
    test('verbs-orders', sluice_run,
        args: ['--link', 'orders', executable('verbs-orders', 'orders.c', 'verbs.c', '../verbs/ends.c',
            dependencies: [cmocka, dependency('libibverbs'), dependency('librdmacm')],
        )],
        depends: libsluice_verbs,
        # The device is still open at exit, and the sanitizer cannot see into DPDK's memory.
        env: {'ASAN_OPTIONS': 'detect_leaks=0'},
        timeout: 600,
    )
endif
