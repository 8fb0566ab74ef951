# SPDX-License-Identifier: BSD-3-Clause
# One precompiled header for many targets. With c_pch each would compile a copy of its own, which
# takes as long as it saves in a target of three files.
precompiled = declare_dependency()
if cc.get_id() != 'gcc' or not get_option('b_pch')
    subdir_done()
endif

# Compiling it as a target's source gives it the options of this build. The library is never made.
compiled_header = static_library('precompiled', 'precompiled.c',
    c_args: '-xc-header',
    dependencies: sluice_deps,
    build_by_default: false,
).extract_all_objects(recursive: false)

# gcc forgets the pragmas of a precompiled header. With these DPDK silences false warnings about
# branches of its rings that the optimiser would remove.
silenced = []
if get_option('optimization') in ['0', 'g']
    silenced = cc.get_supported_arguments('-Wno-stringop-overflow', '-Wno-stringop-overread')
endif

precompiled = declare_dependency(
    sources: custom_target(
        input: compiled_header,
        output: 'precompiled.h.gch',
        command: ['ln', '-f', '@INPUT@', '@OUTPUT@'],
    ),
    include_directories: include_directories('.'),
    # gcc takes it only with the -fPIC that it was made with, and only as the first -include.
    # Meson reverses a target's dependencies, so this one must be listed after DPDK.
    # -fpch-deps has ninja watch the headers within it, and crashes gcc if a tool leaves out -MD.
    compile_args: ['-include', 'precompiled.h', '-fpch-deps', '-MD', '-fPIC'] + silenced,
)
