# SPDX-License-Identifier: BSD-3-Clause
sources = files('inproc_bus.c', 'inproc_service.c')
