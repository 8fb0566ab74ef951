# SPDX-License-Identifier: BSD-3-Clause
test('process', executable('sluice-test-process', 'queues.c',
    dependencies: [fixture_dep, sluice_dep],
), timeout: 300)

# app/test/programs/test_process.py runs these two.
executable('subject-native', 'subject.c', 'subject_native.c', dependencies: sluice_dep)
if has_verbs
    executable('subject-verbs', 'subject.c', 'subject_verbs.c',
        include_directories: '..',
        dependencies: dependency('libibverbs'),
    )
endif
