#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/demo.sh [FILE]
# Builds Sluice, copies a file between two processes over RoCEv2, and measures the link.
# Without FILE it packs 256 MB of this machine's own files. It needs no card and no huge pages.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

sample_bytes=256000000

step() {
	printf '\n== %s\n' "$*"
}

bench() {
	step "$1"
	shift
	echo "\$ sluice-bench $*"
	"$build/app/sluice-bench" "$@"
}

case ${1:-} in -h | --help) usage && exit ;; esac
[ $# -le 1 ] || die "give one file at most"
[ $# = 0 ] || { [ -f "$1" ] && [ -r "$1" ]; } || die "$1 is not a file that you can read"

step "Building"
"$root/devtools/setup.sh" demo
configure "$build"
compile "$build" app/sluice-bench app/sluice-info examples/file_copy

scratch=$(mktemp -d -t sluice-demo-XXXXXX)
trap 'rm -rf "$scratch"' EXIT
source=${1:-$scratch/usr.tar}
if [ $# = 0 ]; then
	step "Packing files from /usr, to have something to copy"
	{ tar -cf - -C /usr lib bin share 2>/dev/null || true; } | head -c $sample_bytes >"$source"
fi

step "Copying $source between two processes"
"$build/examples/file_copy" "$source" "$scratch/copy"
sent=$(sha256sum <"$source")
received=$(sha256sum <"$scratch/copy")
printf 'SHA-256 sent      %s\nSHA-256 received  %s\n' "${sent%% *}" "${received%% *}"
[ "$sent" = "$received" ] || die "the checksums differ"
echo "The checksums are equal."

bench "Message rate" write_bw --pair --size 8 --time 1
bench "Bandwidth" write_bw --pair --size 64k --time 1
bench "Latency" send_lat --pair --size 8 --time 1

step "Next"
echo "$build/app/sluice-bench --help"
echo "$build/app/sluice-bench write_bw --pair --verify --loss 1%"
echo "$build/app/sluice-bench read_bw --pair --count 10 --pcap read.pcap"
