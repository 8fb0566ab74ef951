#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/test.sh [--all | NAME] [--werror]
# Builds Sluice, and runs the C tests and the tests of its programs.
#   NAME      only the tests with this name, in which * and ? are wildcards
#   --all     also the linters, the sanitizers, a short fuzzing run, installation, and the lab's guests
#   --werror  a compiler warning fails the build
# The last line counts every case. A crash, a failed build or a failed linter counts as failed.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

all=false name=
groups=(test)
meson_options=(-Dtests=enabled)
for argument; do
	case $argument in
	--all) all=true groups+=(install lint fuzz lab bench) ;;
	--werror) meson_options+=(-Dwerror=true) ;;
	-h | --help) usage && exit ;;
	-*) die "unknown option $argument: see --help" ;;
	*)
		[ -z "$name" ] || die "give one NAME, and quote its wildcards"
		name=$argument
		;;
	esac
done
[ -z "$name" ] || ! $all || die "give --all or a NAME, not both"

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

# -O1 and no more debug information than a report needs compile far sooner.
# This is the build that has the thread checks.
build_sanitized() {
	build_in "$build/sanitized" -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
		-Ddebug=false -Dc_args='-g1 -fno-sanitize-recover=all' -Dthread_checks=true -Ddocs=disabled
}

build_for_threads() {
	configure "$build/threads" "${meson_options[@]}" -Db_sanitize=thread -Db_lundef=false \
		-Doptimization=1 -Ddebug=false -Dc_args=-g1 &&
		compile "$build/threads" app/test/embed/sluice-test-embed
}

# c_tests BUILD TIME-FACTOR [SUITE...]
c_tests() {
	local status=0 log=$1/meson-logs/testlog.json
	rm -f "$log"
	meson test -C "$1" --no-rebuild --print-errorlogs --timeout-multiplier "$2" "${@:3}" || status=$?
	cp "$log" "$results"
	return $status
}

pytest=("$python" -m pytest -q -ra --durations=3 -p no:cacheprovider)

# python_tests BUILD SECONDS ARGUMENT...
python_tests() {
	SLUICE_BUILD=$1 timeout --foreground -k 30 -s INT "$2" "${pytest[@]}" --junitxml="$results" "${@:3}"
}

# test_build LABEL FOLDER TIME-FACTOR
test_build() {
	phase "C tests$1" meson c_tests "$2" "$3" || true
	# Much of a test's time is waiting, so two files run side by side.
	phase "Programs$1" junit python_tests "$2" $((900 * $3)) -n 2 --dist loadfile app/test/programs || true
}

# pytest ends with 5 if it has nothing to run.
named_python_tests() {
	python_tests "$build" 900 app/test/programs || [ $? = 5 ]
}

named_c_tests() {
	c_tests "$build" 1 "$@" || return
	# A function of that name need not be a test.
	grep -qE '\[ RUN +\]|"(1\.\.[0-9]+\\n)?(not )?ok 1' "$results" || : >"$results"
}

test_named() {
	local suites
	export SLUICE_TEST_NAME=$name
	mapfile -t suites < <($python devtools/suites_with.py "$build" "$name")
	[ ${#suites[@]} = 0 ] || phase "C tests" meson named_c_tests "${suites[@]}" || true
	phase "Programs" junit named_python_tests || true
	((passed + failed + skipped > 0)) || die "no test matches $name: a test has the name of its function, and * stands for any part of it"
}

# start_aside NAME COMMAND...: runs it beside the phases, until finish_aside NAME.
start_aside() {
	SLUICE_BUILD=$build timeout -k 30 -s INT 3600 "${@:2}" \
		>"$results.$1.log" 2>&1 </dev/null &
	aside[$1]=$!
}

finish_aside() {
	local status=0
	wait "${aside[$1]}" || status=$?
	unset "aside[$1]"
	cat "$results.$1.log"
	[ ! -e "$results.$1" ] || mv "$results.$1" "$results"
	return $status
}

test_all() {
	local guestless=(app/test/lab/test_{arm64,newer_dpdk,verbs}.py)
	# The guests keep about one core busy, and the slowest linter takes the time that is left.
	start_aside lab "${pytest[@]}" --junitxml="$results.lab" "${guestless[@]/#/--ignore=}" app/test/lab
	test_build "" "$build" 1
	start_aside tidy nice -n 19 devtools/lint.sh --only clang-tidy
	for linter in clang-format shellcheck flake8 mypy; do
		SLUICE_BUILD=$build phase "$linter" check devtools/lint.sh --only "$linter" || true
	done
	if phase "Build, sanitized" step build_sanitized; then
		UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 test_build ", sanitized" "$build/sanitized" 3
	fi
	if phase "Build, for threads" step build_for_threads; then
		phase "ThreadSanitizer" junit python_tests "$build/threads" 1200 app/test/threads || true
	fi
	SLUICE_BUILD=$build phase "Fuzzing" check devtools/fuzz.sh || true
	phase "Installation" junit python_tests "$build" 1200 app/test/install || true
	phase "Lab, without guests" junit python_tests "$build" 3600 "${guestless[@]}" || true
	phase "Lab, the rest" junit finish_aside lab || true
	phase "clang-tidy, the rest" check finish_aside tidy || true
}

cd "$root"
# The tests that compare with this capture of Soft-RoCE look for it when they run, and else skip.
export SLUICE_TEST_RXE_CAPTURE=${SLUICE_TEST_RXE_CAPTURE:-$root/../shared/data/rxe-reference.pcap}
devtools/setup.sh "${groups[@]}"
results=$(mktemp -d -t sluice-test-XXXXXX)/results
declare -A aside=()
trap '[ ${#aside[@]} = 0 ] || kill "${aside[@]}"; rm -rf "${results%/*}"' EXIT
trap 'exit 130' INT

if phase "Build" step build_in "$build"; then
	if $all; then
		test_all
	elif [ -n "$name" ]; then
		test_named
	else
		test_build "" "$build" 1
	fi
fi

printf '\n%s%-28s %4d s\n' "$summary" "In all" $SECONDS
echo "$passed passed, $failed failed, $skipped skipped"
[ $failed = 0 ]
