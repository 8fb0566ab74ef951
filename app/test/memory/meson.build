# SPDX-License-Identifier: BSD-3-Clause
stand_ins = []
foreach call : ['ioctl', 'poll', 'madvise', 'hca_command_in', 'hca_dma_alloc', 'hca_dma_free']
    stand_ins += '-Wl,--wrap=' + call
endforeach
test('memory', executable('sluice-test-memory',
    files('main.c', 'races.c', 'signals.c', 'spans.c', 'stalls.c', 'stand_ins.c', 'unmapped.c'),
    dependencies: [fixture_dep, sluice_internal_dep],
    link_args: stand_ins,
), timeout: 600)

# A sanitized sluice-run leaves munmap() and its like to the sanitizer.
if has_verbs and get_option('b_sanitize') == 'none'
    test('memory_verbs', find_program('env'),
        args: [meson.project_build_root() / 'app/sluice-run', '--link', 'memory-test', executable('verbs-memory', 'verbs.c', '../verbs/ends.c',
            dependencies: [cmocka, dependency('libibverbs'), dependency('librdmacm')],
        )],
        depends: libsluice_verbs,
        timeout: 300,
    )
endif
