# SPDX-License-Identifier: BSD-3-Clause
api_tests = executable('sluice-test-api',
    files(
        'devices.c',
        'errors.c',
        'main.c',
        'objects.c',
        'operations.c',
        'polling.c',
        'requests.c',
        'states.c',
        'cross_channel.c',
        'datagrams.c',
        'dc.c',
        'dma_key.c',
        'flush.c',
        'inline_receive.c',
        'keys.c',
        'shared_queues.c',
        'unreliable.c',
        'xrc.c',
    ),
    dependencies: [fixture_dep, sluice_dep],
)
test('api', api_tests, timeout: 300)
test('api_standby', api_tests, env: {'SLUICE_TEST_DEVICE': 'soft'}, timeout: 300)
test('api_connectx', api_tests, env: {'SLUICE_TEST_DEVICE': 'soft,profile=connectx'}, timeout: 300)
foreach card : card_profiles
    test('api_' + card, api_tests, suite: 'profiles', timeout: 300,
        env: {'SLUICE_TEST_DEVICE': 'soft,progress=inline,profile=' + card})
endforeach
