# SPDX-License-Identifier: BSD-3-Clause
sources = files('flow.c', 'receive.c', 'send.c')
