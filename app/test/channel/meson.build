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
# The cards differ little in what this uses, so it runs on the oldest and the newest.
foreach card : ['cx4', 'cx7']
    test('channel_' + card, channel_tests, suite: 'profiles', timeout: 300,
        env: {'SLUICE_TEST_DEVICE': 'soft,progress=inline,profile=' + card})
endforeach
