# SPDX-License-Identifier: BSD-3-Clause
executable('sluice-interop', 'peer.c', 'on_sluice.c', dependencies: sluice_dep)

libibverbs = dependency('libibverbs', required: get_option('tests'))
if libibverbs.found()
    executable('verbs-interop', 'peer.c', 'on_verbs.c', dependencies: libibverbs)
endif
