# SPDX-License-Identifier: BSD-3-Clause
test('cm', executable('sluice-test-cm',
    files(
        'arguments.c',
        'connections.c',
        'faults.c',
        'frames.c',
        'mad.c',
        'main.c',
        'neighbours.c',
        'node.c',
        'peer.c',
        'protocol.c',
        'replay.c',
    ),
    dependencies: [fixture_dep, sluice_dep, dependency('libpcap')],
), env: {'SLUICE_TEST_RXE_CAPTURE': rxe_capture}, timeout: 600)
