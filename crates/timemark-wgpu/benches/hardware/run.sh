#!/usr/bin/env bash
# Measures wgpu's part of docs/figures.md. Usage: run.sh [check|accuracy|cost]...
set -euo pipefail
cd "$(dirname "$0")"

# Its latest release is for wgpu 30. Moved to ours, it shares one device with timemark.
if [[ ! -d target/peer ]]; then
    (cd / && cargo info --quiet wgpu-profiler@0.28.0 >/dev/null)
    sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/wgpu-profiler-0.28.0)
    mkdir -p target
    cp -r "${sources[0]}" target/peer
    sed -i.old 's/^version = "30.0.0"/version = "31"/' target/peer/Cargo.toml
fi
cargo run --release --target-dir target -- "$@"
