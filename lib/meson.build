# SPDX-License-Identifier: BSD-3-Clause
version_map = meson.current_source_dir() / 'version.map'
libsluice = shared_library('sluice',
    objects: layer_objects,
    include_directories: public_includes, # for sluice-uninstalled.pc
    dependencies: sluice_deps,
    # DPDK keeps pointers to its telemetry commands for good, so it must not be unloaded.
    link_args: ['-Wl,--version-script=' + version_map, '-Wl,-z,nodelete'],
    link_depends: version_map,
    version: meson.project_version(),
    install: true,
)
libsluice_internal = static_library('sluice-internal', objects: layer_objects)
libsluice_static = custom_target('libsluice.a',
    input: libsluice_internal,
    output: 'libsluice.a',
    command: [find_program('../buildtools/hide_internals.sh'), '@INPUT@', '@OUTPUT@', cc.cmd_array()],
    install: true,
    install_dir: get_option('libdir'),
)
install_subdir('sluice/include', strip_directory: true, install_dir: get_option('includedir'))

# A static DPDK brings its buses itself, so only what pkg-config knows is listed.
required = []
foreach needed : sluice_deps
    if needed.type_name() == 'pkgconfig'
        required += needed.name()
    endif
endforeach
import('pkgconfig').generate(
    name: 'Sluice',
    filebase: 'sluice',
    description: 'RDMA for DPDK programs',
    libraries: libsluice,
    requires_private: required,
)

# For programs that use the public API.
sluice_dep = declare_dependency(
    link_with: libsluice,
    include_directories: public_includes,
    dependencies: [dpdk, threads],
)
meson.override_dependency('sluice', sluice_dep, static: false)
meson.override_dependency('sluice', declare_dependency(
    link_with: libsluice_static,
    include_directories: public_includes,
    dependencies: sluice_deps,
), static: true)

# For sluice-nic and the tests, which reach inside.
sluice_internal_dep = declare_dependency(
    link_with: libsluice_internal,
    include_directories: sluice_includes,
    dependencies: [sluice_deps, precompiled],
)
