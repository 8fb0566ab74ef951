# SPDX-License-Identifier: BSD-3-Clause
wrapped = []
foreach name : [
    'aligned_alloc', 'calloc', 'free', 'malloc', 'posix_memalign', 'reallocarray', 'strdup',
    'tsearch', 'getline', '__getdelim', 'scandir64', 'mmap64', 'pthread_create',
    'accept4', 'epoll_create1', 'epoll_ctl', 'eventfd', 'fdopendir', 'fopen64', 'memfd_create',
    'socket',
    'rte_kvargs_parse', 'rte_malloc', 'rte_malloc_socket', 'rte_pktmbuf_pool_create',
    'rte_zmalloc_socket',
    'hca_dma_alloc', 'hca_dma_free', 'hca_dma_close', 'hca_table_add', 'soft_hca_write32',
]
    wrapped += '-Wl,--wrap=' + name
endforeach

test('failing', executable('sluice-test-failing',
    files('devices.c', 'faults.c', 'layers.c', 'main.c', 'objects.c', 'sweep.c'),
    include_directories: '../../../drivers/hca',
    link_args: wrapped,
    dependencies: [fixture_dep, sluice_internal_dep],
), timeout: 600)
