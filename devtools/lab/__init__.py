# SPDX-License-Identifier: BSD-3-Clause
"""The lab: a Debian root, guests that boot it, and private networks. See doc/internals/lab.md."""
