# SPDX-License-Identifier: BSD-3-Clause
workout_dep = declare_dependency(
    link_with: static_library('workout', 'requests.c', 'rounds.c', 'views.c', 'workout.c',
        include_directories: public_includes,
        dependencies: dpdk,
    ),
    include_directories: include_directories('.'),
)

test('transports', executable('sluice-test-transports', 'invalidation.c', 'main.c',
    dependencies: [fixture_dep, workout_dep, sluice_dep],
), timeout: 600)
