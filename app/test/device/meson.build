# SPDX-License-Identifier: BSD-3-Clause
# DPDK's pkg-config file leaves the drivers out.
ring_port = cc.find_library('rte_net_ring', dirs: dpdk.get_variable('libdir'))
rxe_capture = meson.project_source_root() / '../shared/data/rxe-reference.pcap'

test('device', executable('sluice-test-device',
    files(
        'bare.c',
        'bare_commands.c',
        'bare_ethernet.c',
        'cable.c',
        'commands.c',
        'congestion.c',
        'cq_resize.c',
        'dc.c',
        'drops.c',
        'ethernet.c',
        'frames.c',
        'icrc.c',
        'lane.c',
        'link.c',
        'main.c',
        'parts.c',
        'property.c',
        'queues.c',
        'random_input.c',
        'refusals.c',
        'requester.c',
        'responder.c',
        'retries.c',
        'script.c',
        'services.c',
        'slot.c',
    ),
    dependencies: [fixture_dep, sluice_internal_dep, ring_port],
), env: {'SLUICE_TEST_RXE_CAPTURE': rxe_capture}, timeout: 600)
