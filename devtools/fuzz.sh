#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/fuzz.sh [--time SECONDS] [--coverage] [TARGET...]
# Builds the libFuzzer targets of app/test/fuzz under ASan and UBSan, and runs each.
#   TARGET      roce, cm, neigh, commands, wqes, ethernet, nic or devargs; the default is all
#   --time      so long for each, going on from the inputs that earlier runs kept. Without it, a
#               run starts from the seeds alone, with fixed mutations, and takes seconds.
#   --coverage  also prints the edges that were reached in each source file
# The logs, and any input that fails, are left in build/fuzz/runs/TARGET.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

# How many inputs each gets without --time.
declare -A short_runs=([roce]=4000 [cm]=1000 [neigh]=4000 [commands]=3000 [wqes]=3000
	[ethernet]=3000 [nic]=10000 [devargs]=500)
targets=()
seconds=
coverage=0
while [ $# -gt 0 ]; do
	case $1 in
	--time)
		[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--time takes a number of seconds"
		seconds=$2
		shift
		;;
	--coverage) coverage=1 ;;
	-h | --help) usage && exit ;;
	*)
		[[ -n $1 && -v short_runs[$1] ]] || die "unknown target or option $1: see --help"
		targets+=("$1")
		;;
	esac
	shift
done
[ ${#targets[@]} -gt 0 ] || targets=(roce cm neigh commands wqes ethernet nic devargs)

program=$build/fuzz/app/test/fuzz/sluice-fuzz
runs=$build/fuzz/runs

fuzz() {
	local folder=$runs/$1 length=(-max_total_time="$seconds" "$runs/$1/kept")
	[ -n "$seconds" ] || length=(-runs="${short_runs[$1]}" -seed=1)
	rm -rf "$folder/seeds" "$folder/passed"
	mkdir -p "$folder/seeds" "$folder/kept"
	UBSAN_OPTIONS=print_stacktrace=1 "$program" --target="$1" --seeds="$folder/seeds" \
		-max_len=16384 -timeout=60 -reload=0 -print_funcs=0 -print_coverage=$coverage \
		-artifact_prefix="$folder/" "${length[@]}" "$folder/seeds" >"$folder/log" 2>&1 &&
		touch "$folder/passed"
}

edges_by_file() {
	sed -n 's|^\(UN\)\?COVERED_FUNC: .* edges: \([0-9]*\)/\([0-9]*\) .*\.\./\([^ ]*\.c\):.*|\4 \2 \3|p' "$1" |
		awk '{ hit[$1] += $2; all[$1] += $3 }
		END { for (file in hit) if (hit[file]) printf "    %-48s %5d of %5d\n", file, hit[file], all[file] }' |
		sort
}

report() {
	local log=$runs/$1/log
	if [ ! -e "$runs/$1/passed" ]; then
		grep -v '^#[0-9]\|COVERED_FUNC\|UNCOVERED_PC' "$log" | tail -n 80
		echo "$1 FAILED. To run an input again: SLUICE_FUZZ_LOG=1 $program --target=$1 FILE"
		return 1
	fi
	awk -v target="$1" '$2 == "DONE" { edges = $4 }
		$1 == "Done" { printf "%-9s %5d s %10d inputs %6d edges\n", target, $5, $2, edges }' "$log"
	edges_by_file "$log"
}

"$root/devtools/setup.sh" fuzz
CC="$(command -v ccache || true) clang" configure "$build/fuzz" -Dtests=enabled -Ddocs=disabled \
	-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false -Dc_args=-g1
compile "$build/fuzz" app/test/fuzz/sluice-fuzz

trap 'jobs -pr | xargs -r kill' EXIT
for target in "${targets[@]}"; do
	[ "$(jobs -pr | wc -l)" -lt "$(nproc)" ] || wait -n || true
	fuzz "$target" &
done
wait
status=0
for target in "${targets[@]}"; do
	report "$target" || status=1
done
exit $status
