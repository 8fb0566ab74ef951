#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/lint.sh [--only LINTER] [FILE...]
# Runs clang-format, clang-tidy, shellcheck, flake8 and mypy on these files, or on the whole tree.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

linters=(clang-format clang-tidy shellcheck flake8 mypy)

tree_files() {
	find . \( -path ./.git -o -path './build' -o -path './build-*' -o -path "./${build#"$root"/}" \
		-o -name '.*_cache' -o -name .cache \) -prune -o -type f -printf '%P\n' | sort
}

language_of() {
	local first=
	case $1 in
	*.c | *.h | *.sh | *.py) echo "${1##*.}" && return ;;
	esac
	IFS= read -r -n 80 first <"$1" || true
	case $first in
	'#!'*python*) echo py ;;
	'#!'*sh | '#!'*sh\ *) echo sh ;;
	esac
}

# each COMMAND...: runs it on the files of standard input, if there are any.
each() {
	xargs -r -d '\n' "$@"
}

files_in() {
	local language
	for language; do
		printf '%s' "${by_language[$language]:-}"
	done
}

run_clang_tidy() {
	[ -n "$(files_in c)" ] || return 0
	configure "$build" -Dtests=enabled && compile "$build" build.ninja >/dev/null || return
	mkdir -p "$build/tidy"
	$python devtools/tidy_commands.py "$build" >"$build/tidy/compile_commands.json" || return
	# The largest first, so that no core is left alone with one at the end. The analyser's graphs
	# are large, and it walks them sooner on huge pages.
	files_in c | each ls -S | GLIBC_TUNABLES=glibc.malloc.hugetlb=1 each -n 1 -P "$(nproc)" \
		clang-tidy --quiet -p "$build/tidy" \
		--extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics
}

run_linter() {
	case $1 in
	clang-format) files_in c h | each clang-format --dry-run --Werror ;;
	clang-tidy) run_clang_tidy ;;
	shellcheck) files_in sh | each shellcheck --external-sources ;;
	flake8) files_in py | each $python -m flake8 ;;
	mypy)
		files_in py | sed '\|^app/test/|d' | each $python -m mypy --cache-dir "$build/mypy" \
			--disallow-untyped-defs --ignore-missing-imports --scripts-are-modules \
			--no-error-summary
		;;
	esac
}

case ${1:-} in
-h | --help) usage && exit ;;
--only)
	[[ " ${linters[*]} " == *" ${2:-} "* ]] || die "--only takes one of: ${linters[*]}"
	linters=("$2")
	shift 2
	;;
esac
files=()
for file; do
	[ -f "$file" ] || die "$file is not a file"
	files+=("$(realpath --relative-base="$root" "$file")")
done
cd "$root"
[ $# -gt 0 ] || mapfile -t files < <(tree_files)
declare -A by_language
for file in "${files[@]}"; do
	language=$(language_of "$file")
	[ -z "$language" ] || by_language[$language]+=$file$'\n'
done

devtools/setup.sh lint
failed=()
for linter in "${linters[@]}"; do
	run_linter "$linter" || failed+=("$linter")
done
[ ${#failed[@]} = 0 ] || {
	echo "lint.sh: failed: ${failed[*]}" >&2
	exit 1
}
