# SPDX-License-Identifier: BSD-3-Clause
project('sluice', 'c',
    version: '0.1.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 0.63',
    default_options: ['c_std=c11', 'buildtype=debugoptimized', 'optimization=3', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', language: 'c')
add_project_arguments('-DSLUICE_VERSION="@0@"'.format(meson.project_version()), language: 'c')
add_project_arguments(cc.get_supported_arguments(
    '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wwrite-strings',
    # Packing neighbouring fields into vectors stalls on the narrow stores that just wrote them.
    '-fno-tree-slp-vectorize',
    # DPDK's -march tunes for old CPUs too, which splits each unaligned 32-byte access in two.
    '-mtune=generic',
    '-fno-strict-aliasing', '-fno-semantic-interposition',
), language: 'c')
if get_option('thread_checks') or get_option('optimization') in ['0', 'g']
    add_project_arguments('-DSLUICE_THREAD_CHECKS', language: 'c')
endif

# DPDK's rings and spin locks as C11 atomics, which ThreadSanitizer can follow, and not as assembly.
has_thread_sanitizer = get_option('b_sanitize').contains('thread')
if has_thread_sanitizer
    add_project_arguments('-DRTE_USE_C11_MEM_MODEL', '-DRTE_FORCE_INTRINSICS',
        cc.get_supported_arguments('-Wno-tsan'), language: 'c')
endif

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
threads = dependency('threads')

sluice_deps = [dpdk, threads, dependency('numa')]
subdir('buildtools/precompiled')
public_includes = include_directories('lib/sluice/include')

# The layers of libsluice, from the bottom up. Each is a build target that sees the headers of its
# own folder, of the layers named beside it, and of those that they see. doc/internals/architecture.md
# gives each one's job.
layers = {
    'drivers/common': [],

    'drivers/soft/include': ['drivers/common'],
    'drivers/soft/base': ['drivers/soft/include'],
    'drivers/soft/wire': ['drivers/common'],
    'drivers/soft/link': ['drivers/soft/base', 'drivers/soft/wire'],
    'drivers/soft/link/loopback': ['drivers/soft/link'],
    'drivers/soft/link/local': ['drivers/soft/link'],
    'drivers/soft/link/port': ['drivers/soft/link'],
    'drivers/soft/link/shared': ['drivers/soft/link/port'],
    'drivers/soft/link/memif': ['drivers/soft/link/port'],
    'drivers/soft/link/af_packet': ['drivers/soft/link/port'],
    'drivers/soft/link/backends': ['drivers/soft/link'],
    'drivers/soft/memory': ['drivers/soft/base'],
    'drivers/soft/queue': ['drivers/soft/memory'],
    'drivers/soft/ethernet': ['drivers/soft/queue', 'drivers/soft/wire'],
    'drivers/soft/roce': ['drivers/soft/queue', 'drivers/soft/wire'],
    'drivers/soft/engine': ['drivers/soft/roce', 'drivers/soft/ethernet', 'drivers/soft/link'],
    'drivers/soft/firmware': ['drivers/soft/engine', 'drivers/soft/link/backends'],

    'drivers/bus/include': ['drivers/common'],
    'drivers/bus/inproc': ['drivers/bus/include', 'drivers/soft/include'],
    'drivers/bus/vfio': ['drivers/bus/include'],

    # The device class has a folder of headers for each audience, and keeps class.h to itself.
    'lib/sluice/include': [],
    'lib/common': ['lib/sluice/include', 'drivers/common'],
    'lib/sluice/driver': ['lib/common'],
    'lib/sluice/internal': ['lib/common'],
    'lib/sluice': ['lib/sluice/driver', 'lib/sluice/internal'],

    'drivers/hca/core': ['drivers/bus/include'],
    'drivers/hca/datapath': ['lib/sluice/driver'],
    'drivers/hca/verbs': ['drivers/hca/core', 'drivers/hca/datapath'],
    'drivers/hca/ethernet': ['drivers/hca/core', 'drivers/hca/datapath'],
    'drivers/hca': ['drivers/hca/verbs', 'drivers/hca/ethernet'],

    'lib/index': ['lib/sluice/include'],
    'lib/neigh': ['lib/sluice/internal', 'lib/index'],
    'lib/cm': ['lib/sluice/internal', 'lib/index'],
    'lib/channel': ['lib/sluice/internal'],
    'lib/flush': ['lib/sluice/internal'],
    'lib/qpg': ['lib/sluice/internal'],
}

fs = import('fs')
visible_from = {}
layer_archives = []
layer_objects = []
sluice_sources = []
sluice_includes = []
foreach folder, below : layers
    visible = [folder]
    foreach name : below
        foreach seen : visible_from[name]
            visible += seen in visible ? [] : [seen]
        endforeach
    endforeach
    visible_from += {folder: visible}
    sluice_includes += include_directories(folder)
    # A folder with no meson.build has only headers.
    if fs.exists(folder / 'meson.build')
        subdir(folder)
        sluice_sources += sources
        archive = static_library(folder.underscorify(), sources,
            include_directories: include_directories(visible),
            implicit_include_directories: false,
            dependencies: [sluice_deps, precompiled],
            build_by_default: false,
        )
        layer_archives += archive
        layer_objects += archive.extract_all_objects(recursive: false)
    endif
endforeach

# What is installed outside the system's folders finds the library by this.
install_rpath = get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir')

subdir('lib')
subdir('lib/verbs')
subdir('drivers')
subdir('buildtools')
subdir('app')
if not meson.is_subproject()
    subdir('examples')
endif
subdir('doc')
