# SPDX-License-Identifier: BSD-3-Clause
verbs = dependency('libibverbs', required: get_option('tests'))
if not verbs.found()
    subdir_done()
endif
verbs_headers = verbs.partial_dependency(compile_args: true, includes: true)

test('driver', executable('sluice-test-driver',
    files(
        'bringup.c',
        'failures.c',
        'lacking.c',
        'layouts.c',
        'main.c',
        'no_iommu.c',
        'threads.c',
    ),
    dependencies: [fixture_dep, sluice_internal_dep, verbs_headers],
), timeout: 300)
