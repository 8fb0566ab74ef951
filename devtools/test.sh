#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/test.sh [--all] [--werror]
# Builds Sluice, and runs the C tests and the tests of its programs.
#   --all     also the linters, the sanitizers, a short fuzzing run, installation, and the lab's guests
#   --werror  a compiler warning fails the build
# The last line counts every case. A crash, a failed build or a failed linter counts as failed.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

all=false
groups=(test)
meson_options=(-Dtests=enabled)
for argument; do
	case $argument in
	--all) all=true groups+=(install lint fuzz lab bench) ;;
	--werror) meson_options+=(-Dwerror=true) ;;
	-h | --help) usage && exit ;;
	*) die "unknown option $argument: see --help" ;;
	esac
done

passed=0 failed=0 skipped=0
summary=

# phase TITLE FORMAT COMMAND...: runs it, and counts the cases that it wrote to $results.
# FORMAT is one that tally.py knows.
phase() {
	local title=$1 format=$2 start=$SECONDS status=0 counts line
	shift 2
	printf '\n== %s\n' "$title"
	rm -f "$results"
	"$@" || status=$?
	counts=$($python devtools/tally.py "$format" "$results" $status) || counts="0 1 0"
	read -ra counts <<<"$counts"
	((passed += counts[0], failed += counts[1], skipped += counts[2], 1))
	printf -v line '%-28s %4d s %5d pass %3d fail %3d skip' "$title" $((SECONDS - start)) "${counts[@]}"
	echo "$line"
	summary+=$line$'\n'
	return $status
}

build_in() {
	configure "$@" "${meson_options[@]}" && compile "$1"
}

build_for_threads() {
	configure "$build/threads" "${meson_options[@]}" -Db_sanitize=thread -Db_lundef=false \
		-Doptimization=1 -Ddebug=false -Dc_args=-g1 &&
		compile "$build/threads" app/test/embed/sluice-test-embed
}

c_tests() {
	local status=0 log=$1/meson-logs/testlog.json
	rm -f "$log"
	meson test -C "$1" --no-rebuild --print-errorlogs --timeout-multiplier "$2" || status=$?
	cp "$log" "$results"
	return $status
}

# python_tests BUILD FOLDER SECONDS
python_tests() {
	SLUICE_BUILD=$1 timeout --foreground -k 30 -s INT "$3" $python -m pytest -q -ra --durations=3 \
		-p no:cacheprovider --junitxml="$results" "$2"
}

# test_build LABEL FOLDER TIME-FACTOR [MESON OPTION...]
test_build() {
	phase "Build$1" step build_in "$2" "${@:4}" || return
	phase "C tests$1" meson c_tests "$2" "$3" || true
	phase "Programs$1" junit python_tests "$2" app/test/programs 600 || true
}

# The slowest linter takes the CPU time that the tests and the guests leave.
start_tidy() {
	SLUICE_BUILD=$build timeout 3600 nice -n 19 devtools/lint.sh --only clang-tidy \
		>"$results.tidy" 2>&1 </dev/null &
	tidy_pid=$!
}

finish_tidy() {
	local status=0
	wait "$tidy_pid" || status=$?
	tidy_pid=
	cat "$results.tidy"
	return $status
}

cd "$root"
devtools/setup.sh "${groups[@]}"
results=$(mktemp -d -t sluice-test-XXXXXX)/results
tidy_pid=
trap '[ -z "$tidy_pid" ] || kill "$tidy_pid"; rm -rf "${results%/*}"' EXIT
trap 'exit 130' INT

if test_build "" "$build" 1 && $all; then
	for linter in clang-format shellcheck flake8 mypy; do
		SLUICE_BUILD=$build phase "$linter" check devtools/lint.sh --only "$linter" || true
	done
	start_tidy
	# -O1 compiles in half the time, and this is the build that has the thread checks.
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 test_build ", sanitized" "$build/sanitized" 3 \
		-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 -Dthread_checks=true \
		-Ddocs=disabled || true
	if phase "Build, for threads" step build_for_threads; then
		phase "ThreadSanitizer" junit python_tests "$build/threads" app/test/threads 1200 || true
	fi
	SLUICE_BUILD=$build phase "Fuzzing" check devtools/fuzz.sh || true
	phase "Installation" junit python_tests "$build" app/test/install 1200 || true
	phase "Lab" junit python_tests "$build" app/test/lab 1800 || true
	phase "clang-tidy, the rest" check finish_tidy || true
fi

printf '\n%s%-28s %4d s\n' "$summary" "In all" $SECONDS
echo "$passed passed, $failed failed, $skipped skipped"
[ $failed = 0 ]
