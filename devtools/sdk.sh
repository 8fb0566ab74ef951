#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: devtools/sdk.sh [--where DPDK-VERSION | --unpack TARBALL FOLDER]
# Takes DPDK's driver SDK headers, which net_sluice needs and Debian does not ship, from the source
# package of the installed libdpdk-dev. It needs neither root nor deb-src lines.
#   --where   only prints the folder that has them, and fails if there is none
#   --unpack  only takes them from this tarball of DPDK's source
set -euo pipefail
# shellcheck source=devtools/common.sh
. "$(dirname "$0")/common.sh"

headers=(lib/ethdev/ethdev_driver.h lib/ethdev/ethdev_vdev.h lib/eal/include/bus_driver.h
	lib/eal/include/dev_driver.h drivers/bus/vdev/bus_vdev_driver.h
	drivers/common/mlx5/mlx5_prm.h) # the last is for app/test/programs/test_constants.py
cache=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/sluice

where() {
	local folder
	for folder in "$cache/dpdk-sdk-$1" "$build/dpdk-sdk-$1"; do
		[ ! -e "$folder/ethdev_driver.h" ] || { echo "$folder" && return; }
	done
	return 1
}

# unpack TARBALL FOLDER
unpack() {
	tar -xf "$1" -C "$2" --wildcards --transform 's|.*/||' "${headers[@]/#/*/}"
}

case ${1:-} in
-h | --help) usage && exit ;;
--where) where "${2:?give a version}" && exit || exit ;;
--unpack) unpack "${2:?give a tarball}" "${3:?give a folder}" && exit || exit ;;
'') ;;
*) die "unknown option $1: see --help" ;;
esac

version=$(pkg-config --modversion libdpdk)
if where "$version" >/dev/null || [ -e "$(pkg-config --variable=includedir libdpdk)/ethdev_driver.h" ]; then
	exit
fi
package=$(dpkg-query -W -f '${source:Package}=${source:Version}' libdpdk-dev 2>/dev/null) || true
[[ $package == *[=:]${version}[-+~]* || $package == *[=:]${version%.0}[-+~]* ]] ||
	die "DPDK $version is not a Debian package: build it with -Denable_driver_sdk=true"

{ mkdir -p "$cache" 2>/dev/null && [ -w "$cache" ]; } || cache=$build
mkdir -p "$cache"
work=$(mktemp -d "$cache/dpdk-sdk.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/none" "$work/sdk"

# The distribution's own archives, as source. apt checks their signatures with the machine's keys.
# shellcheck disable=SC1091,SC2016 # the $(...) are apt's
apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
	awk -v name="$(. /etc/os-release && echo "${VERSION_CODENAME:-}")" \
		'$2 ~ "^" name "(-updates|-security)?$" && $3 == "main" { print "deb-src", $0 }' |
	sort -u >"$work/sources.list"
apt=(apt-get -qq -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)"
	-o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
	-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")

echo "Fetching the driver SDK headers of DPDK $version"
cd "$work"
"${apt[@]}" update || echo "Going on with the source lists that came" >&2
"${apt[@]}" source --download-only "$package" >/dev/null ||
	die "cannot fetch the source package $package: if the archive has a newer one, upgrade libdpdk-dev"
unpack dpdk_*.orig.tar.?z sdk
chmod -R a+rX sdk
mv -T sdk "$cache/dpdk-sdk-$version" || where "$version" >/dev/null

# So that a build which has skipped the driver looks again.
[ ! -w "$build/meson-private/coredata.dat" ] || touch "$build/meson-private/coredata.dat"
