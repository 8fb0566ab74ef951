# SPDX-License-Identifier: BSD-3-Clause
# A distribution installs pyelftools for its own Python, which need not be the first on PATH.
python = import('python').find_installation('python3', modules: 'elftools', required: false)
if not python.found()
    python = import('python').find_installation('/usr/bin/python3', modules: 'elftools')
endif

custom_target('check_symbols',
    input: ['check_symbols.py', libsluice],
    output: 'symbols.checked',
    command: [python, '-B', '@INPUT@', meson.project_source_root() / 'lib/sluice/include', '--stamp', '@OUTPUT@'],
    build_by_default: true,
)

layer_folders = []
foreach folder, _ : layers
    layer_folders += meson.project_source_root() / folder
endforeach
custom_target('check_layers',
    input: ['check_layers.py', layer_archives],
    output: 'layers.checked',
    command: [python, '-B', '@INPUT0@', '--folders', layer_folders, '--archives', layer_archives,
        # The class finds its driver by this table.
        '--allow', 'driver_ops',
        '--nm', find_program('nm'), '--stamp', '@OUTPUT@'],
    build_by_default: true,
)

test('abi', python, args: ['-B', files('check_abi.py', '../lib/sluice/include/sluice.h', '../lib/abi.txt'),
    '--', cc.cmd_array()])

if get_option('b_coverage')
    message('Coverage counters are atomic, so post and poll are not checked for locks')
elif get_option('optimization') == '0'
    message('At -O0 the dead branches of DPDK\'s mempools remain, so nothing is checked for locks')
else
    custom_target('check_lockless',
        input: ['check_lockless.py', libsluice],
        output: 'lockless.checked',
        command: [python, '-B', '@INPUT@', 'hca_lockless_',
            'post_send', 'post_general', 'post_recv', 'post_srq',
            'poll', 'poll_with_progress', 'start', 'start_with_progress', 'next', 'end',
            'ethernet_send', 'ethernet_receive', 'ethernet_receive_general',
            '--allow', 'hca_free_shared_mbuf',
            '--objdump', find_program('objdump'), '--stamp', '@OUTPUT@'],
        build_by_default: true,
    )
endif
