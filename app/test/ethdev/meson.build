# SPDX-License-Identifier: BSD-3-Clause
if not has_net_sluice
    test('ethdev', find_program('sh'),
        args: ['-c', 'echo "skipped: net_sluice needs the headers of devtools/sdk.sh"; exit 77'])
    subdir_done()
endif

ethdev_tests = executable('sluice-test-ethdev',
    files(
        'filters.c',
        'life.c',
        'main.c',
        'offloads.c',
        'rig.c',
        'sharing.c',
        'trouble.c',
    ),
    link_whole: net_objects,
    include_directories: net_includes,
    dependencies: [fixture_dep, sluice_internal_dep, net_deps],
)
test('ethdev', ethdev_tests, timeout: 300)
foreach card : card_profiles
    test('ethdev_' + card, ethdev_tests, suite: 'profiles', timeout: 300,
        env: {'SLUICE_TEST_DEVICE': 'soft,progress=inline,profile=' + card})
endforeach
