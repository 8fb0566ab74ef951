#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# Usage: hide_internals.sh INPUT.a OUTPUT.a COMPILER...
# Does for a static library what the version map does for the shared one: joins its objects into
# one whose only global names are the API's, so that none clashes with a program's own.
set -eu
input=$1 output=$2 object=${2%.a}.o
shift 2

"$@" -r -nostdlib -o "$object" -Wl,--whole-archive "$input"
"$("$@" -print-prog-name=objcopy)" --wildcard --keep-global-symbol='sluice_*' "$object"
rm -f "$output"
"$("$@" -print-prog-name=ar)" rcsD "$output" "$object"
rm "$object"
