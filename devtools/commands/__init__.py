# SPDX-License-Identifier: BSD-3-Clause
"""Reading and comparing traces of firmware commands."""
