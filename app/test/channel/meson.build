# SPDX-License-Identifier: BSD-3-Clause
channel_tests = executable('sluice-test-channel',
    files(
        'asleep.c',
        'failures.c',
        'graph.c',
        'main.c',
        'nodes.c',
        'property.c',
        'refusals.c',
        'tasks.c',
    ),
    dependencies: [fixture_dep, sluice_dep],
)
test('channel', channel_tests, timeout: 300)
test('channel_connectx', channel_tests,
    env: {'SLUICE_TEST_DEVICE': 'soft,profile=connectx'}, timeout: 300)
