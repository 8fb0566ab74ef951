# SPDX-License-Identifier: BSD-3-Clause
doc_folder = get_option('datadir') / 'doc/sluice'
install_subdir('.', strip_directory: true, install_dir: doc_folder, exclude_files: 'meson.build')

docs = get_option('docs').disable_auto_if(meson.is_subproject())
help2man = find_program('help2man', required: docs.disable_auto_if(not meson.can_run_host_binaries()))
doxygen = find_program('doxygen', required: docs)

if help2man.found()
    foreach program : programs
        custom_target(
            output: program[0].name() + '.1',
            command: [help2man, '--no-info', '--name', program[1], '--source', 'Sluice',
                '--version-string', meson.project_version(), '--output', '@OUTPUT@', program[0]],
            install: true,
            install_dir: get_option('mandir') / 'man1',
        )
    endforeach
endif

if doxygen.found()
    custom_target('api_reference',
        output: ['man3', 'html'],
        # The library is rebuilt when any header changes.
        depends: libsluice,
        command: [find_program('../buildtools/api_reference.sh'), doxygen,
            meson.project_source_root() / 'lib/sluice/include', meson.project_version(), '@OUTDIR@'],
        install: true,
        install_dir: [get_option('mandir'), doc_folder],
    )
endif
