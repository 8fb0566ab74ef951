# SPDX-License-Identifier: BSD-3-Clause
wrapped = []
foreach name : [
    'aligned_alloc', 'calloc', 'free', 'malloc', 'posix_memalign', 'reallocarray', 'strdup',
    'strndup', 'open_memstream', 'rte_calloc',
    'tsearch', 'getline', '__getdelim', 'scandir64', 'mmap64', 'pthread_create',
    'accept4', 'epoll_create1', 'epoll_ctl', 'eventfd', 'fdopendir', 'fopen64', 'memfd_create',
    'socket',
    'rte_kvargs_parse', 'rte_malloc', 'rte_malloc_socket', 'rte_pktmbuf_pool_create',
    'rte_zmalloc_socket',
    'hca_dma_alloc', 'hca_dma_free', 'hca_dma_close', 'hca_table_add', 'soft_hca_write32',
]
    wrapped += '-Wl,--wrap=' + name
endforeach

failing_sources = files('devices.c', 'faults.c', 'layers.c', 'main.c', 'objects.c', 'sweep.c')
failing_includes = []
failing_deps = [fixture_dep, sluice_internal_dep]
failing_layers = []
failing_args = []
if has_verbs
    failing_sources += files('verbs.c', 'verbs_cm.c')
    failing_includes += [verbs_includes, include_directories('../../../lib/verbs/cm')]
    failing_deps += verbs_headers
    failing_layers += libsluice_verbs.extract_objects(verbs_sources)
    failing_args += '-DHAVE_VERBS'
    wrapped += '-Wl,--wrap=progress_start'
endif
if has_net_sluice
    failing_sources += files('ethdev.c')
    failing_includes += net_includes
    failing_deps += net_deps
    failing_layers += net_objects.extract_all_objects(recursive: false)
    failing_args += '-DHAVE_NET_SLUICE'
endif

test('failing', executable('sluice-test-failing', failing_sources,
    objects: failing_layers,
    c_args: failing_args,
    include_directories: failing_includes,
    link_args: wrapped,
    dependencies: failing_deps,
), timeout: 600, priority: 1) # the longest suite, so it starts first
