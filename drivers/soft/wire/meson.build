# SPDX-License-Identifier: BSD-3-Clause
sources = files('checksum.c', 'frame.c', 'icrc.c', 'icrc_vector.c', 'path.c', 'rss.c', 'wire.c')
sluice_deps += dependency('libisal')
