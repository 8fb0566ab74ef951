# SPDX-License-Identifier: BSD-3-Clause
test('qos', executable('sluice-test-qos',
    files(
        '../device/cable.c',
        '../device/frames.c',
        '../device/script.c',
        'congestion.c',
        'incast.c',
        'inside.c',
        'main.c',
        'pauses.c',
        'physical.c',
        'settings.c',
    ),
    include_directories: include_directories('../device'),
    link_args: '-Wl,--wrap=hca_register_read',
    dependencies: [fixture_dep, sluice_internal_dep, ring_port],
), timeout: 300)
