# SPDX-License-Identifier: BSD-3-Clause
cmocka = dependency('cmocka', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if not cmocka.found()
    subdir_done()
endif
cmocka = declare_dependency(
    link_whole: static_library('only', 'only.c', dependencies: cmocka),
    dependencies: cmocka,
)

fixture_dep = declare_dependency(
    link_with: static_library('fixture', 'fixture.c', 'stock.c',
        include_directories: public_includes,
        dependencies: [cmocka.partial_dependency(compile_args: true), sluice_deps, precompiled],
    ),
    include_directories: include_directories('.'),
    dependencies: cmocka,
)

# The software HCA's imitations of cards. The suites of the driver run on each.
card_profiles = ['cx4', 'cx5', 'cx6dx', 'cx7', 'cx5-vf']

subdir('transports')
subdir('embed')
subdir('api')
subdir('channel')
subdir('driver')
subdir('cards')

test('bench_checks', executable('test_bench_checks',
    'test_bench_checks.c', '../bench/process.c', '../bench/verify.c',
    dependencies: [cmocka, sluice_dep],
))
subdir('device')
subdir('qos')
subdir('link')
subdir('ports')
subdir('soak')
subdir('failing')
subdir('process')
subdir('ethdev')
subdir('flush')
subdir('cm')
subdir('fuzz')
subdir('qpg')
subdir('verbs')
subdir('memory')
subdir('orders')
subdir('vfio')
subdir('lab')
subdir('lab/interop')

benchmark('icrc', executable('sluice-icrc-bench', 'icrc_bench.c',
    dependencies: sluice_internal_dep,
), timeout: 300)
benchmark('congestion', executable('sluice-congestion-bench', 'congestion_bench.c',
    dependencies: sluice_dep,
), timeout: 300)
