# SPDX-License-Identifier: BSD-3-Clause
subdir('common')
subdir('soft')
subdir('bus')
subdir('hca')
