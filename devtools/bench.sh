#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Measures Sluice and its references side by side, and prints a Markdown table.
# devtools/bench.sh --help lists the options.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

if [[ " $* " != *" --help "* && " $* " != *" -h "* ]]; then
	{
		"$root/devtools/setup.sh" bench
		configure "$build"
		compile "$build" app/sluice-bench
		compile "$build" app/test/sluice-congestion-bench || echo "The congestion rows will fail"
		compile "$build" drivers/librte_net_sluice.so || echo "The ethdev rows will fail"
	} >&2
fi
SLUICE_BUILD=$build exec $python "$root/devtools/compare.py" "$@"
