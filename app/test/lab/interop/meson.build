# SPDX-License-Identifier: BSD-3-Clause
executable('sluice-interop', 'peer.c', 'on_sluice.c', dependencies: sluice_dep)

if lab_verbs.found() and lab_mlx5.found()
    executable('verbs-interop', 'peer.c', 'on_verbs.c', '../verbs_setup.c',
        c_args: cc.has_header_symbol('infiniband/verbs.h', 'ibv_wr_flush') ? '-DHAVE_IBV_WR_FLUSH' : [],
        dependencies: [lab_verbs, lab_mlx5],
    )
endif
