# SPDX-License-Identifier: BSD-3-Clause
test('api', executable('sluice-test-api',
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
    'flush.c',
    'shared_queues.c',
    'unreliable.c',
    ),
    dependencies: [fixture_dep, sluice_dep],
), timeout: 300)
