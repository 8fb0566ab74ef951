# SPDX-License-Identifier: BSD-3-Clause
# Programs that the tests in this folder run in a guest.
lab_verbs = dependency('libibverbs', required: get_option('tests'))
lab_mlx5 = dependency('libmlx5', required: get_option('tests'))
if not lab_verbs.found() or not lab_mlx5.found()
    subdir_done()
endif

executable('objects-by-sluice', 'objects_by_sluice.c', dependencies: sluice_dep)
executable('objects-by-verbs', 'objects_by_verbs.c', 'verbs_setup.c',
    dependencies: [lab_verbs, lab_mlx5],
)
executable('writes-by-sluice', 'writes_by_sluice.c', dependencies: sluice_dep)
executable('writes-by-verbs', 'writes_by_verbs.c', 'verbs_setup.c',
    dependencies: [lab_verbs, lab_mlx5],
)
executable('rdma-core-vfio', 'rdma_core_vfio.c',
    include_directories: '../../../drivers/common',
    dependencies: [lab_verbs, lab_mlx5, dpdk.partial_dependency(compile_args: true, includes: true)],
)
