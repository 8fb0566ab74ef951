# SPDX-License-Identifier: BSD-3-Clause
# devtools/fuzz.sh builds these. Other builds have the rules to compile the targets, for the linters.
fuzz_targets = static_library('fuzz-targets',
    files(
        '../cm/mad.c',
        '../device/bare.c',
        '../device/bare_commands.c',
        '../device/bare_ethernet.c',
        '../device/cable.c',
        '../device/frames.c',
        '../device/slot.c',
        '../fixture.c',
        '../stock.c',
        'card.c',
        'card_firmware.c',
        'cm.c',
        'command_seeds.c',
        'devargs.c',
        'ethernet_seeds.c',
        'guest.c',
        'guest_stage.c',
        'local.c',
        'main.c',
        'neigh.c',
        'nic.c',
        'rights.c',
        'roce.c',
        'roce_program.c',
        'roce_seeds.c',
        'steps.c',
        'wire.c',
        'world.c',
        'wqe_seeds.c',
    ),
    # Their own branches must not count as coverage, and the model looks at poisoned memory.
    c_args: ['-fno-sanitize=all', '-Wno-missing-field-initializers'],
    include_directories: [include_directories('..', '../cm', '../device'), sluice_includes],
    dependencies: [cmocka, dpdk],
    build_by_default: false,
)
if cc.get_id() != 'clang' or get_option('b_sanitize') != 'address,undefined'
    subdir_done()
endif

# Coverage guides the fuzzer, so it is not counted in the folders that parse no input.
parser_sources = files(
    '../../nic/client.c',
    '../../nic/commands.c',
    '../../nic/config_space.c',
    '../../nic/function.c',
    '../../nic/guest_memory.c',
)
other_sources = []
foreach source : sluice_sources
    folder = fs.name(fs.parent(source))
    name = fs.name(source)
    if folder in ['af_packet', 'backends', 'channel', 'flush', 'index', 'inproc', 'link', 'loopback',
            'memif', 'port', 'qpg', 'shared', 'sluice', 'vfio'] and name != 'address.c'
        other_sources += source
    else
        parser_sources += source
    endif
endforeach
count_lines = ['-fprofile-instr-generate', '-fcoverage-mapping']
parts = {}
foreach name, part : {
    'parsers': [parser_sources, '-fsanitize=fuzzer-no-link'],
    'quick-parsers': [parser_sources, ['-O0', '-fsanitize=fuzzer-no-link']],
    'others': [other_sources, '-O0'],
    'plain-others': [other_sources, ['-O0', '-fno-sanitize=all']],
    'counted-parsers': [parser_sources, ['-O0', '-fno-sanitize=all', count_lines]],
}
    parts += {name: static_library('fuzz-' + name, part[0],
        c_args: [part[1], '-fno-sanitize-recover=all'],
        c_pch: '../../../buildtools/precompiled/precompiled.h',
        include_directories: [include_directories('clock'), public_includes, sluice_includes],
        dependencies: sluice_deps,
        build_by_default: false,
    )}
endforeach

fuzz_link_args = ['-fsanitize=fuzzer']
foreach name : [
    'clock_gettime', 'getrandom', 'pthread_cond_clockwait', 'usleep',
    'slot_do', 'soft_table_shuffle', 'storage_identify', 'sync_files_open', 'sync_files_sync',
    'syncer_state', 'thread_start',
    'hca_dma_alloc', 'rte_pktmbuf_pool_create', 'sched_yield', 'soft_hca_read32',
    'soft_hca_write32', 'soft_share_ring', 'soft_share_run',
]
    fuzz_link_args += '-Wl,--wrap=' + name
endforeach
# The short run takes far less time than its build, so it is not optimised.
foreach name, program : {
    'sluice-fuzz': ['parsers', 'others', []],
    'sluice-fuzz-short': ['quick-parsers', 'plain-others', []],
    'sluice-fuzz-lines': ['counted-parsers', 'plain-others', count_lines],
}
    executable(name,
        link_whole: fuzz_targets,
        link_with: [parts[program[0]], parts[program[1]]],
        link_args: [fuzz_link_args, program[2]],
        dependencies: [cmocka, sluice_deps, ring_port],
        build_by_default: false,
    )
endforeach
