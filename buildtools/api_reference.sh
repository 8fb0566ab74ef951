#!/bin/sh
# SPDX-License-Identifier: BSD-3-Clause
# Usage: api_reference.sh DOXYGEN HEADERS VERSION FOLDER
# Makes FOLDER/man3 and FOLDER/html from the comments in the public headers.
set -eu
doxygen=$1 headers=$2 version=$3 folder=$4

rm -rf "$folder/man3" "$folder/html" "$folder/headers"
mkdir "$folder/headers"
# Or doxygen takes the word after @file for a name, [@VLAN] for a command and ::ffff for a link.
for header in "$headers"/*.h; do
	sed 's/@file \(.\)/@file\n * \1/; s/\[@/[\\@/g; s/::/\\::/g' "$header" >"$folder/headers/${header##*/}"
done
"$doxygen" - <<EOF
PROJECT_NAME = Sluice
PROJECT_NUMBER = $version
INPUT = "$folder/headers"
FULL_PATH_NAMES = NO
OUTPUT_DIRECTORY = "$folder"
OPTIMIZE_OUTPUT_FOR_C = YES
JAVADOC_AUTOBRIEF = YES
EXTRACT_ALL = YES
EXTRACT_STATIC = YES
INLINE_SIMPLE_STRUCTS = YES
SORT_MEMBER_DOCS = NO
MACRO_EXPANSION = YES
EXPAND_ONLY_PREDEF = YES
PREDEFINED = SLUICE_MUST_CHECK=
EXCLUDE_SYMBOLS = sluice_*_head
VERBATIM_HEADERS = NO
SEARCHENGINE = NO
HAVE_DOT = NO
GENERATE_LATEX = NO
GENERATE_MAN = YES
MAN_OUTPUT = .
MAN_LINKS = YES
QUIET = YES
WARN_IF_INCOMPLETE_DOC = NO
EOF
# It gives each field of a structure a page too, and names like "id" are not ours to take.
find "$folder/man3" -type f ! -name 'sluice*' -delete
