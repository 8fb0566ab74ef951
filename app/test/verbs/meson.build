# SPDX-License-Identifier: BSD-3-Clause
# app/test/programs/test_verbs.py runs it, under sluice-run.
if has_verbs
    executable('verbs-checks',
        files('connections.c', 'ends.c', 'main.c', 'objects.c', 'own_state.c', 'processes.c',
            'threads.c', 'unsupported.c'),
        include_directories: verbs_includes,
        dependencies: [cmocka, threads, dependency('dl'), dependency('libibverbs'),
            dependency('librdmacm'), dependency('libmlx5'), dependency('libefa')],
    )
    executable('verbs-crowd', files('crowd.c', 'ends.c'),
        include_directories: verbs_includes,
        dependencies: [cmocka, dependency('libibverbs')],
    )
endif
