# SPDX-License-Identifier: BSD-3-Clause
test('ports', executable('sluice-test-ports',
    files('../link/members.c', 'claims.c', 'main.c', 'memif.c', 'memif_rings.c', 'memif_strangers.c',
        'shared.c'),
    dependencies: [fixture_dep, sluice_internal_dep],
), timeout: 600)
