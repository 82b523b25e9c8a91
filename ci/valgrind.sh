#!/usr/bin/env bash
# Runs the stand-in suites with every child process under valgrind's memcheck.
# Usage: ci/valgrind.sh [cuda|mlu]...
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh valgrind

(($#)) || set -- cuda mlu
# The harness starts each child through this. Drivers stay loaded, so only what is lost counts.
export TIMEMARK_TEST_RUNNER="valgrind --quiet --error-exitcode=99 --fair-sched=yes \
--leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite"
# The command would load the system's OpenCL drivers, which are not under test.
export OCL_ICD_VENDORS=/dev/null

for backend in "$@"; do
    case $backend in
    cuda) feature=cudarc ;;
    mlu) feature=mlu ;;
    *) die "usage: $0 [cuda|mlu]..." ;;
    esac
    step "$backend under valgrind"
    # The packages of ci/vendor.sh, so as to reuse its build.
    cargo test -p timemark -p timemark-cli -p timemark-tests --no-default-features \
        --features "$feature" --test backends "$backend::"
done
step valgrind found nothing
