#!/usr/bin/env bash
# Regenerates include/timemark.h. With --check, fails if the committed file differs.
# It builds its own cbindgen, because output varies by version.
set -euo pipefail
cd "$(dirname "$0")"

tools=${CARGO_TARGET_DIR:-$PWD/../../target}/tools
cargo install --quiet --debug --locked --root "$tools" --version 0.29.4 cbindgen

# The type that cbindgen.toml renames to a pointer gets a space after its star.
header=$("$tools/bin/cbindgen" --quiet --config cbindgen.toml src/lib.rs | sed 's/char \* /char */g')

if [[ ${1:-} != --check ]]; then
    echo "$header" >include/timemark.h
elif ! diff -u include/timemark.h - <<<"$header"; then
    echo "include/timemark.h is stale: run crates/timemark-c/generate.sh" >&2
    exit 1
fi
