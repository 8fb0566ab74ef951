# SPDX-License-Identifier: BSD-3-Clause
sources = files('hca_driver.c')
