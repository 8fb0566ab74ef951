# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# What the scripts of this folder share. $SLUICE_BUILD names the build folder (default build/).

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${SLUICE_BUILD:-$root/build}")

# Debian's Python has the packages that setup.sh installs; another on the PATH may not.
# shellcheck disable=SC2034 # for the scripts that source this
python=/usr/bin/python3
export PYTHONDONTWRITEBYTECODE=1

# Meson uses ccache wherever it finds it, and ccache fails without a home to write to.
[ -w "${HOME:-/nonexistent}" ] || export CCACHE_DIR=${CCACHE_DIR:-$build/ccache}
# Else ccache preprocesses each file that it lacks, which the precompiled header is there to avoid.
export CCACHE_DEPEND=1

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '3,/^[^#]/s/^# \?//p' "$0"
}

# configure FOLDER [MESON OPTION...]
configure() {
	local folder=$1 log
	shift
	if ! mkdir -p "$folder" 2>/dev/null || [ ! -w "$folder" ]; then
		die "cannot write to $folder: set SLUICE_BUILD to a folder of your own"
	fi
	if [ ! -e "$folder/build.ninja" ]; then
		log=$(meson setup "$folder" "$root" "$@" 2>&1)
	elif [ $# -gt 0 ]; then
		log=$(meson configure "$folder" "$@" 2>&1)
	fi || {
		echo "$log" >&2
		return 1
	}
}

# compile FOLDER [TARGET...]: one line of progress on a terminal, and only trouble elsewhere.
compile() {
	local quiet=()
	[ -t 1 ] || ! ninja --quiet --version >/dev/null 2>&1 || quiet=(--quiet)
	ninja "${quiet[@]}" -C "$@"
}
