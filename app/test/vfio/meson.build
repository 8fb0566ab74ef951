# SPDX-License-Identifier: BSD-3-Clause
foreach name : ['vfio_card', 'vfio_iova', 'vfio_pinning']
    test(name, executable('test_' + name, 'test_' + name + '.c', 'sysfs.c',
        dependencies: [cmocka, sluice_internal_dep]), timeout: 300)
endforeach

stood_in_for = []
foreach name : [
    'calloc', 'eventfd', 'fcntl64', 'fopen64', 'free', 'ioctl', 'malloc', 'mmap64', 'munmap',
    'open64', 'opendir', 'pread64', 'pwrite64', 'readlinkat', 'scandir64', 'tsearch',
    'rte_eal_iova_mode', 'rte_mem_alloc_validator_register', 'rte_mem_alloc_validator_unregister',
    'rte_mem_event_callback_register', 'rte_mem_event_callback_unregister', 'rte_memseg_list_walk',
    'rte_memseg_walk', 'rte_vfio_get_group_fd', 'rte_vfio_release_device', 'rte_vfio_setup_device',
    'vfio_host_describe', 'vfio_host_lock_limit', 'vfio_host_locked', 'vfio_host_pinned',
]
    stood_in_for += '-Wl,--wrap=' + name
endforeach
test('vfio_failing', executable('test_vfio_failing',
    files('eal.c', 'faults.c', 'kernel.c', 'sysfs.c', 'test_vfio_failing.c'),
    link_args: stood_in_for,
    dependencies: [fixture_dep, sluice_internal_dep],
), timeout: 300)

# These need the lab's hardware, so the tests in app/test/lab run them.
executable('test_vfio_bus', 'test_vfio_bus.c', dependencies: [cmocka, sluice_internal_dep])
executable('test_vfio_driver', 'test_vfio_driver.c',
    dependencies: [fixture_dep, sluice_internal_dep])
