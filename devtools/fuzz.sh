#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/fuzz.sh [--time SECONDS] [--jobs N] [--coverage] [TARGET...]
# Builds the libFuzzer targets of app/test/fuzz under ASan and UBSan, and runs each.
#   TARGET      roce, cm, neigh, commands, wqes, ethernet, nic, devargs, card or local; the default is all
#   --time      so long for each, going on from the inputs that earlier runs kept. Without it, a
#               run starts from the seeds alone, with fixed mutations, and takes seconds.
#   --jobs      how many run side by side; the default is one for each CPU
#   --coverage  also prints how many lines of its parser each target has reached
# The logs, and any input that fails, are left in build/fuzz/runs/TARGET.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

# How many inputs each gets without --time.
declare -A short_runs=([roce]=2000 [cm]=400 [neigh]=800 [commands]=1500 [wqes]=1500
	[ethernet]=1000 [nic]=3000 [devargs]=300 [card]=400 [local]=300)
# The sources that each is aimed at.
declare -A aims=([roce]='soft/roce/' [cm]='lib/cm/' [neigh]='lib/neigh/'
	[commands]='soft/firmware/'
	[wqes]='soft/queue/(buffers|cross_channel|queue|umr)|roce/transmit'
	[ethernet]='soft/ethernet/' [nic]='app/nic/' [devargs]='common/devargs|sluice/address'
	[card]='drivers/hca/' [local]='link/local')
targets=()
seconds=
most_jobs=$(nproc)
coverage=false
while [ $# -gt 0 ]; do
	case $1 in
	--time)
		[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--time takes a number of seconds"
		seconds=$2
		shift
		;;
	--jobs)
		[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--jobs takes a number of targets"
		most_jobs=$2
		shift
		;;
	--coverage) coverage=true ;;
	-h | --help) usage && exit ;;
	*)
		[[ -n $1 && -v short_runs[$1] ]] || die "unknown target or option $1: see --help"
		targets+=("$1")
		;;
	esac
	shift
done
[ ${#targets[@]} -gt 0 ] || targets=(roce cm neigh commands wqes ethernet nic devargs card local)

programs=$build/fuzz/app/test/fuzz
program=$programs/sluice-fuzz
[ -n "$seconds" ] || program+=-short
runs=$build/fuzz/runs
export UBSAN_OPTIONS=print_stacktrace=1
TIMEFORMAT='CPU %0U %0S'

fuzz() {
	local folder=$runs/$1 length=(-max_total_time="$seconds" "$runs/$1/kept")
	[ -n "$seconds" ] || length=(-runs="${short_runs[$1]}" -seed=1)
	rm -rf "$folder/seeds" "$folder/passed"
	mkdir -p "$folder/seeds" "$folder/kept"
	if {
		time "$program" --target="$1" --seeds="$folder/seeds" -max_len=16384 -timeout=60 \
			-entropic=0 -reload=0 -print_funcs=0 -artifact_prefix="$folder/" "${length[@]}" \
			"$folder/seeds"
	} >"$folder/log" 2>&1; then
		touch "$folder/passed"
	else
		echo "$1 has a finding: see $folder/log" >&2
	fi
}

# Edges would count the sanitizers' own branches, so the inputs run again in a build that counts lines.
print_lines() {
	local folder=$runs/$1 inputs=("$runs/$1/seeds")
	[ -z "$seconds" ] || inputs+=("$folder/kept")
	rm -f "$folder"/*.profraw
	find "${inputs[@]}" -type f -print0 | LLVM_PROFILE_FILE=$folder/%p.profraw \
		xargs -0 "$programs/sluice-fuzz-lines" --target="$1" >"$folder/lines.log" 2>&1 &&
		llvm-profdata merge -o "$folder/profile" "$folder"/*.profraw &&
		llvm-cov report "$programs/sluice-fuzz-lines" -instr-profile="$folder/profile" |
		awk -v aim="${aims[$1]}" '
			function row(name, hit, all) { printf "    %-48s %5d of %5d lines\n", name, hit, all }
			$1 ~ aim && $8 > 0 { row($1, $8 - $9, $8); hit += $8 - $9; all += $8 }
			END { row("in all", hit, all) }'
}

report() {
	local log=$runs/$1/log
	if [ ! -e "$runs/$1/passed" ]; then
		grep -v '^#[0-9]' "$log" | tail -n 80
		echo "$1 FAILED. To run an input again: SLUICE_FUZZ_LOG=1 $program --target=$1 FILE"
		return 1
	fi
	awk -v target="$1" '$2 == "DONE" { edges = $4 }
		$1 == "Done" { inputs = $2; seconds = $5 }
		$1 == "CPU" { printf "%-9s %5d s %5d s of CPU %10d inputs %6d edges\n",
			target, seconds, $2 + $3, inputs, edges }' "$log"
	! $coverage || print_lines "$1"
}

"$root/devtools/setup.sh" fuzz
CC="$(command -v ccache || true) clang" configure "$build/fuzz" -Dtests=enabled -Ddocs=disabled \
	-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Ddebug=false -Dc_args=-g1
compile "$build/fuzz" "${program#"$build/fuzz/"}"
! $coverage || compile "$build/fuzz" app/test/fuzz/sluice-fuzz-lines

trap 'jobs -pr | xargs -r kill' EXIT
for target in "${targets[@]}"; do
	[ "$(jobs -pr | wc -l)" -lt "$most_jobs" ] || wait -n || true
	fuzz "$target" &
done
wait
status=0
for target in "${targets[@]}"; do
	report "$target" || status=1
done
exit $status
