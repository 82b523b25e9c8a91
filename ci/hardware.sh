#!/usr/bin/env bash
# Builds and runs the tests whose path holds `hardware::`. They need an NVIDIA GPU that nothing else is using,
# with its CUDA and OpenCL drivers.
#
#   ci/hardware.sh [--sanitize]                  build, and run here
#   ci/hardware.sh build DIR                     put the tests and this script in DIR
#   DIR/hardware.sh [--sanitize] run DIR         run them, on a machine that needs no Rust
#
# --sanitize runs the CUDA tests under compute-sanitizer. Instrumented kernels break the tests'
# bounds on time, so then only the sanitizer's verdict counts.
set -euo pipefail

script=$(realpath "$0")
# A hang is a failure.
limit_s=${TIMEMARK_HARDWARE_LIMIT_S:-300}

usage() {
    echo "usage: $0 [--sanitize] [build DIR | run DIR]" >&2
    exit 2
}

build() (
    # shellcheck source=ci/environment.sh
    source "$(dirname "$script")/environment.sh"
    link_cust_to_the_stand_in
    step building the hardware tests
    program=$(programs_of test --release -p timemark-tests --features cudarc,cust,opencl \
        --test backends --no-run)
    install -D --strip "$program" "$1/backends"
    install "$script" "$1"
)

sanitized() {
    local log=$1.sanitizer.log
    # Some tests provoke an error from the driver on purpose.
    timeout "$limit_s" compute-sanitizer --tool memcheck --report-api-errors no "$@" 2>&1 | tee "$log" || true
    grep -q '^test result: ' "$log" && grep -q '^========= ERROR SUMMARY: 0 errors' "$log"
}

run() {
    local tests=("$1/backends" hardware:: --ignored --nocapture --test-threads 1)
    if [[ ! -x $1/backends ]]; then
        echo "error: $1 holds no tests; make them with: ci/hardware.sh build DIR" >&2
        exit 2
    fi
    if [[ $("${tests[@]}" --list) != *": test"* ]]; then
        echo "error: no test in $1/backends has hardware:: in its path" >&2
        exit 2
    fi
    if ! $sanitize; then
        timeout "$limit_s" "${tests[@]}"
    elif command -v compute-sanitizer >/dev/null; then
        sanitized "${tests[@]}" --skip opencl --skip sanitized
    else
        echo "error: compute-sanitizer is not on the PATH; it comes with the CUDA toolkit" >&2
        exit 2
    fi
    echo "== everything passed"
}

sanitize=false
if [[ ${1:-} == --sanitize ]]; then
    sanitize=true
    shift
fi
case $#:${1:-} in
2:build | 2:run) "$1" "$(realpath -m "$2")" ;;
0:)
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    build "$folder"
    run "$folder"
    ;;
*) usage ;;
esac
