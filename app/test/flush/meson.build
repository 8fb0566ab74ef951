# SPDX-License-Identifier: BSD-3-Clause
test('flush', executable('sluice-test-flush',
    files(
        '../device/cable.c',
        '../device/frames.c',
        '../device/script.c',
        'disk.c',
        'failing_disk.c',
        'files.c',
        'flusher.c',
        'main.c',
        'rights.c',
        'storage.c',
        'syncs.c',
        'wire.c',
    ),
    link_args: '-Wl,--wrap=clock_gettime',
    dependencies: [fixture_dep, sluice_internal_dep, ring_port],
), timeout: 600)

executable('sluice-try-storage', 'disk.c', 'try_storage.c',
    dependencies: [fixture_dep, sluice_internal_dep],
)
