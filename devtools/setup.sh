#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/setup.sh [GROUP...]
# Installs the Debian packages that are missing. Groups: demo, ethdev, test, install, lint, fuzz, lab, bench.
# The default is demo and ethdev, which also fetches the headers of devtools/sdk.sh.
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

# Every group includes demo, and test and bench include ethdev.
# A name with * stands for the newest package that matches.
# Debian 12's static libpcap, and so its static DPDK, needs libsystemd-dev without saying so.
packages='
demo   gcc libc6-dev meson ninja-build pkgconf libdpdk-dev libbsd-dev libnuma-dev libisal-dev libjson-c-dev
demo   libpcap-dev python3 python3-pyelftools binutils libibverbs-dev librdmacm-dev
ethdev dpdk dpdk-dev xz-utils
test   libcmocka-dev libibverbs-dev linux-headers-*-common
test   python3-pytest python3-pytest-xdist python3-scapy tshark iproute2 e2fsprogs
test   ibverbs-utils rdmacm-utils perftest qperf libfabric-bin
install doxygen help2man g++ git libsystemd-dev python3-pytest
lint   clang-format clang-tidy libclang-rt-dev shellcheck flake8 mypy libcmocka-dev libibverbs-dev python3-pytest
fuzz   clang libclang-rt-dev llvm libcmocka-dev
lab    mmdebstrap debian-archive-keyring iproute2 cpio xz-utils zstd e2fsprogs python3-pytest
lab    gcc-aarch64-linux-gnu qemu-user
bench  valgrind ucx-utils iproute2 libcmocka-dev
'

is_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

newest_match() {
	apt-cache search --names-only "^${1//\*/[0-9].*}\$" | cut -d' ' -f1 | sort -V | tail -n 1 | grep .
}

[[ $# -gt 0 && " $* " != *" test "* && " $* " != *" bench "* ]] || set -- "$@" ethdev

fetch_sdk() {
	[[ " $* " != *" ethdev "* ]] || "$root/devtools/sdk.sh" ||
		echo "Going on without net_sluice, whose tests will be skipped" >&2
}

wanted=()
for group in demo "$@"; do
	case $group in -h | --help) usage && exit ;; esac
	names=$(awk -v group="$group" '$1 == group { $1 = ""; printf "%s", $0 }' <<<"$packages")
	[ -n "$names" ] || die "there is no group \"$group\": choose from demo, ethdev, test, install, lint, fuzz, lab, bench"
	read -ra names <<<"$names"
	wanted+=("${names[@]}")
done

if ! command -v dpkg-query >/dev/null; then
	echo "This is not Debian or Ubuntu. If the build fails, install the likes of: ${wanted[*]}" >&2
	exit
fi

missing=()
for name in "${wanted[@]}"; do
	is_installed "$name" || [[ " ${missing[*]} " == *" $name "* ]] || missing+=("$name")
done
[ ${#missing[@]} -gt 0 ] || { fetch_sdk "$@" && exit; }

as_root=(env DEBIAN_FRONTEND=noninteractive)
if [ "$(id -u)" != 0 ]; then
	if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; then
		die "packages are missing. As root, run \"$root/devtools/setup.sh $*\", which installs: ${missing[*]}"
	fi
	as_root=(sudo "${as_root[@]}")
fi

echo "Installing ${missing[*]}"
apt=("${as_root[@]}" apt-get -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=300)
"${apt[@]}" update || echo "Going on with the package lists that are here" >&2
chosen=()
for name in "${missing[@]}"; do
	if [[ $name != *'*'* ]]; then
		chosen+=("$name")
	elif match=$(newest_match "$name"); then
		chosen+=("$match")
	else
		echo "No package matches $name: the tests that need it will be skipped" >&2
	fi
done
"${apt[@]}" install -y --no-install-recommends "${chosen[@]}" >/dev/null
fetch_sdk "$@"
