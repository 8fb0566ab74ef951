# SPDX-License-Identifier: BSD-3-Clause
executable('sluice-interop', 'peer.c', 'on_sluice.c', dependencies: sluice_dep)

libibverbs = dependency('libibverbs', required: get_option('tests'))
if libibverbs.found()
    executable('verbs-interop', 'peer.c', 'on_verbs.c',
        c_args: cc.has_header_symbol('infiniband/verbs.h', 'ibv_wr_flush') ? '-DHAVE_IBV_WR_FLUSH' : [],
        dependencies: libibverbs,
    )
endif
