# SPDX-License-Identifier: BSD-3-Clause
sluice_sources += files()
