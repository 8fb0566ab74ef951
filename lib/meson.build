# SPDX-License-Identifier: BSD-3-Clause
subdir('sluice')
subdir('neigh')
subdir('cm')
subdir('channel')
subdir('flush')
subdir('qpg')

version_map = meson.current_source_dir() / 'version.map'
libsluice = both_libraries('sluice', sluice_sources,
    include_directories: [public_includes, sluice_includes],
    dependencies: sluice_deps,
    link_args: '-Wl,--version-script=' + version_map,
    link_depends: version_map,
    version: meson.project_version(),
    install: true,
)

# For programs that use the public API.
sluice_dep = declare_dependency(
    link_with: libsluice.get_shared_lib(),
    include_directories: public_includes,
    dependencies: [dpdk, threads],
)

# For sluice-nic and the tests, which reach inside.
sluice_internal_dep = declare_dependency(
    link_with: libsluice.get_static_lib(),
    include_directories: [public_includes, sluice_includes],
    dependencies: sluice_deps,
)
