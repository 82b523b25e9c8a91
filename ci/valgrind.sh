#!/usr/bin/env bash
# Runs the stand-in suites with every child process under valgrind's memcheck.
# Usage: ci/valgrind.sh [cuda|hip|mlu]...
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh valgrind

(($#)) || set -- cuda hip mlu
# The harness starts each child through this, in tests/. Drivers stay loaded, so only what is lost counts.
export TIMEMARK_TEST_RUNNER="valgrind --quiet --error-exitcode=99 --fair-sched=yes \
--leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite \
--suppressions=../ci/valgrind.supp"
# The command would load the system's OpenCL drivers, which are not under test.
export OCL_ICD_VENDORS=/dev/null

for backend in "$@"; do
    [[ $backend =~ ^(cuda|hip|mlu)$ ]] || die "usage: $0 [cuda|hip|mlu]..."
    step "$backend under valgrind"
    suite "$backend::"
done
step valgrind found nothing
