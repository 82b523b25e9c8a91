#!/usr/bin/env bash
# Builds the CUDA tests, examples and benchmark in the current folder with the nvcc on the PATH, and
# runs them. pkg-config must find timemark.
#
# Usage: cuda.sh PEER [ROUNDS], where PEER is the libpeer.so that benches/peer.rs builds.
set -euo pipefail

crate=$(realpath "$(dirname "$0")/..")
peer=$(realpath "${1:?name the libpeer.so of: cargo build --release -p timemark-c --example peer}")
read -ra flags <<<"$(pkg-config --cflags --libs timemark)"
LD_LIBRARY_PATH=$(pkg-config --variable libdir timemark):${peer%/*}:${LD_LIBRARY_PATH:-}
export LD_LIBRARY_PATH

builds=()
build() {
    nvcc -std=c++17 -o "$@" "${flags[@]}" &
    builds+=($!)
}
build streams "$crate/tests/streams.cu"
build streams_per_thread "$crate/tests/streams.cu" --default-stream=per-thread
build three_streams "$crate/tests/three_streams.cu"
build worker_exit "$crate/tests/worker_exit.cu"
build first "$crate/examples/first.cu"
build saxpy "$crate/examples/saxpy.cu"
build md_step "$crate/examples/md_step/main.cpp" "$crate/examples/md_step/cuda.cu"
build against_rust "$crate/benches/against_rust.cu" -O2 -L"${peer%/*}" -lpeer
build unasked "$crate/benches/unasked.cpp" -O2
for pid in "${builds[@]}"; do
    wait "$pid"
done

# prints PATTERN PROGRAM...: runs it, and requires a line of its output to match.
prints() {
    echo "-- ${*:2}"
    TIMEMARK_PRINT=on timeout 120 "${@:2}" 2>&1 | tee output
    grep -Eq "$1" output || { echo "error: no line matches: $1" >&2 && exit 1; }
}
prints '^ *at exit +1 +10\.' ./streams
prints '^per-thread stream' ./streams_per_thread
prints '^three streams' ./three_streams
for _ in {1..24}; do
    prints '^ *launch +4 +[0-9]' ./worker_exit
done
prints '^ *scale +100 ' ./first
prints 'saxpy.*16777216' ./saxpy
prints '^ *nonbonded +50 ' ./md_step
prints '^Bench of a spin of 100 us' ./against_rust "${@:2}"
prints '^TIMEMARK_REGION' env -u TIMEMARK_PRINT ./unasked
