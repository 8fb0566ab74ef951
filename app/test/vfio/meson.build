# SPDX-License-Identifier: BSD-3-Clause
vfio_test_deps = [sluice_internal_dep, dependency('cmocka', required: get_option('tests'),
    disabler: true)]

foreach name : ['vfio_card', 'vfio_iova']
    test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: vfio_test_deps),
        timeout: 300)
endforeach

# It needs the lab's hardware, so app/test/lab/test_vfio.py runs it.
executable('test_vfio_bus', 'test_vfio_bus.c', dependencies: vfio_test_deps)
