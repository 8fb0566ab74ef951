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

# These wrap some of DPDK's headers, and make most files compile three times as fast.
if host_machine.cpu_family() == 'x86_64'
    add_project_arguments('-I' + meson.project_source_root() / 'buildtools/quick', language: 'c')
endif

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
threads = dependency('threads')

# The folders of the library add to these three lists.
sluice_sources = []
sluice_includes = []
sluice_deps = [dpdk, threads, dependency('numa')]
public_includes = include_directories('lib/sluice/include')

# What is installed outside the system's folders finds the library by this.
install_rpath = get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir')

subdir('drivers/common')
subdir('drivers/soft')
subdir('drivers/bus')
subdir('drivers/hca')
subdir('lib')
subdir('lib/verbs')
subdir('drivers')
subdir('buildtools')
subdir('app')
if not meson.is_subproject()
    subdir('examples')
endif
subdir('doc')
