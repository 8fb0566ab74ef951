# SPDX-License-Identifier: BSD-3-Clause
device_spec_dep = declare_dependency(
    link_with: static_library('device_spec', 'common/device_spec.c',
        include_directories: '../drivers/soft/link/backends'),
    include_directories: 'common',
)

subdir('bench')
subdir('info')
subdir('nic')

# Made here, so that they land in build/app/. Each comes with the summary for its man page.
programs = []
foreach name, program : {
    'sluice-bench': [bench_sources, [sluice_dep, device_spec_dep, cc.find_library('m')],
        'measure and check RDMA'],
    'sluice-info': [info_sources, [sluice_dep, dependency('json-c')], 'describe and test RDMA devices'],
    'sluice-nic': [nic_sources, sluice_internal_dep, 'serve the software HCA to QEMU as a PCI card'],
}
    built = executable(name, program[0], dependencies: program[1], install: true,
        install_rpath: install_rpath)
    programs += [[built, program[2]]]
endforeach
if has_verbs
    to_prefix = '.'
    foreach _ : get_option('bindir').split('/')
        to_prefix = to_prefix / '..'
    endforeach
    sluice_run = executable('sluice-run', 'run/main.c',
        c_args: '-DLIBRARY_FROM_PROGRAMS="@0@"'.format(to_prefix / verbs_folder),
        include_directories: '../lib/verbs',
        dependencies: device_spec_dep,
        link_depends: libsluice_verbs,
        install: true,
    )
    programs += [[sluice_run, 'run verbs programs with no card, root or kernel module']]
endif

subdir('test')
