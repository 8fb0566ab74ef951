# SPDX-License-Identifier: BSD-3-Clause
# Someone else's project. test_install.py gives it pingpong.c and subprojects/sluice.wrap.
project('parent', 'c', default_options: ['force_fallback_for=sluice'])

executable('shared', 'pingpong.c', dependencies: dependency('sluice'))
executable('static', 'pingpong.c', dependencies: dependency('sluice', static: true))
