# SPDX-License-Identifier: BSD-3-Clause
# Only their headers are used: the program brings the libraries.
verbs_headers = []
has_verbs = true
foreach name : ['libibverbs', 'librdmacm']
    found = dependency(name, version: name == 'libibverbs' ? '>= 1.14.44' : [],
        required: get_option('tests').enabled())
    has_verbs = has_verbs and found.found()
    verbs_headers += found.partial_dependency(compile_args: true, includes: true)
endforeach
if not has_verbs
    message('sluice-run is left out: it needs libibverbs-dev and librdmacm-dev, 44 or later')
    subdir_done()
endif

verbs_args = []
if cc.has_header_symbol('infiniband/verbs.h', 'ibv_wr_flush')
    verbs_args += '-DHAVE_IBV_WR_FLUSH'
endif
# It sees the public API, lib/common, and the helpers of drivers/common that use only libc.
verbs_includes = include_directories('.', '../common', '../../drivers/common')
verbs_folder = get_option('libdir') / 'sluice'
verbs_map = meson.current_source_dir() / 'verbs.map'

verbs_sources = files(
    'address.c',
    'cm/address.c',
    'cm/connect.c',
    'cm/endpoint.c',
    'cm/events.c',
    'cm/id.c',
    'cm/multicast.c',
    'cm/queues.c',
    'context.c',
    'cq.c',
    'directory.c',
    'domain.c',
    'eal.c',
    'event_queue.c',
    'events.c',
    'memory.c',
    'post.c',
    'progress.c',
    'qp.c',
    'qp_state.c',
    'query.c',
    'runtime.c',
    'scope.c',
    'srq.c',
    'unsupported.c',
)

libsluice_verbs = shared_library('sluice-verbs', verbs_sources,
    # The failure sweep links the rest without these, which stand in for libc or are libsluice's too.
    files(
        'eal_hooks.c',
        'unmapping.c',
        '../../drivers/common/lazy_pages.c',
        '../../drivers/common/thread.c',
        '../../drivers/common/ulimits.c',
    ),
    c_args: verbs_args,
    include_directories: verbs_includes,
    dependencies: [sluice_dep, verbs_headers, dependency('dl')],
    gnu_symbol_visibility: 'hidden',
    link_args: '-Wl,--version-script=' + verbs_map,
    link_depends: verbs_map,
    install: true,
    install_dir: verbs_folder,
    install_rpath: '$ORIGIN/..',
)
