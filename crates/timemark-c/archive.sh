#!/usr/bin/env bash
# Makes timemark-VERSION-ARCH-linux.tar.gz in the current folder: an install for a machine that has
# no Rust, and a glibc as old as 2.17. Its arguments go to CMake, as in -DTIMEMARK_MLU=OFF.
set -euo pipefail

if ! command -v cargo-zigbuild >/dev/null; then
    echo "error: Zig links for an old glibc; get it with: pip install cargo-zigbuild ziglang" >&2
    exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Only the link chooses the versions of glibc's symbols, so only the link is Zig's.
cat >"$work/linker" <<LINKER
#!/bin/sh
exec cargo-zigbuild zig cc -- -target $(uname -m)-linux-gnu.2.17 "\$@"
LINKER
# The library that the command carries is a dependency, to which cargo gives no flags of its own.
cat >"$work/rustc" <<RUSTC
#!/bin/sh
[ "\$CARGO_CRATE_NAME" != timemark_run ] || set -- "\$@" '-Clinker=$work/linker'
exec "\$@"
RUSTC
chmod +x "$work/linker" "$work/rustc"

cmake -S "$(dirname "$0")" -B "$work/build" -DCMAKE_INSTALL_LIBDIR=lib \
    "-DTIMEMARK_RUSTC_FLAGS='-Clinker=$work/linker'" "$@"
RUSTC_WRAPPER=$work/rustc cmake --build "$work/build"

name=timemark-$(sed -n 's/^Version: //p' "$work/build/timemark.pc")-$(uname -m)-linux
cmake --install "$work/build" --prefix "$work/$name" >/dev/null
tar --create --gzip --owner 0 --group 0 --file "$name.tar.gz" -C "$work" "$name"
echo "$name.tar.gz"
