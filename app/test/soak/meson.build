# SPDX-License-Identifier: BSD-3-Clause
test('soak', executable('sluice-soak',
    files(
        'cable.c',
        'client.c',
        'main.c',
        'member.c',
        'server.c',
        'site.c',
        'supervisor.c',
        'verdict.c',
    ),
    link_args: '-Wl,--wrap=local_send,--wrap=local_receive,--wrap=link_is_up',
    dependencies: [fixture_dep, sluice_internal_dep],
), args: ['--time', '4'], timeout: 600)
