# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['vfio_card', 'vfio_iova', 'vfio_pinning']
    test(name, executable('test_' + name, 'test_' + name + '.c',
        dependencies: [cmocka, sluice_internal_dep]), timeout: 300)
endforeach

# These need the lab's hardware, so the tests in app/test/lab run them.
executable('test_vfio_bus', 'test_vfio_bus.c', dependencies: [cmocka, sluice_internal_dep])
executable('test_vfio_driver', 'test_vfio_driver.c', include_directories: '../../../drivers/hca',
    dependencies: [fixture_dep, sluice_internal_dep])
