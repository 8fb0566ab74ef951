# SPDX-License-Identifier: BSD-3-Clause
sources = files('index.c')
cc.check_header('bsd/sys/tree.h', required: true)
