# SPDX-License-Identifier: BSD-3-Clause
embed_deps = [fixture_dep, workout_dep, sluice_dep]
if has_thread_sanitizer
    embed_deps = [fixture_dep, workout_dep, sluice_internal_dep, declare_dependency(
        sources: 'visible_dpdk.c',
        link_args: ['-Wl,--wrap=rte_malloc,--wrap=rte_malloc_socket,--wrap=rte_zmalloc_socket',
            '-Wl,--wrap=rte_free,--wrap=rte_eal_init,--wrap=rte_eal_alarm_set'],
    )]
endif

embed_tests = executable('sluice-test-embed',
    files(
        'endings.c',
        'lcores.c',
        'main.c',
        'neglect.c',
        'sleep.c',
        'standby.c',
        'tidy.c',
    ),
    dependencies: embed_deps,
)
# What lies in malloc()'s caches counts as in use, and the amount need never settle.
test('embed', embed_tests, env: {'GLIBC_TUNABLES': 'glibc.malloc.tcache_count=0'}, timeout: 600)
test('embed_standby', embed_tests, args: 'sleep', env: {'SLUICE_TEST_DEVICE': 'soft'}, timeout: 600)
