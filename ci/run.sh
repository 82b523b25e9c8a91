#!/usr/bin/env bash
# Tests `timemark run` outside the checkout, on programs that know nothing of it: with the stand-in
# for CUDA, PoCL, NVTX, Kokkos and MPI. package.sh gives it an installed command.
#
# Usage: run.sh TIMEMARK [TEST]...
TIMEMARK_TEST_COMMAND=$(realpath "${1:?name a timemark command}")
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh clpeak g++ libtrilinos-kokkos-dev libopenmpi-dev openmpi-bin pocl-opencl-icd python3-venv
tools=$target/tools/run
if [[ ! -x $tools/bin/python ]]; then
    python3 -m venv "$tools"
fi
"$tools/bin/pip" install --quiet --disable-pip-version-check --constraint ci/python-versions.txt \
    nvtx nvidia-cuda-opencl nvidia-nvtx pyopencl

tests=$PWD/crates/timemark-run/tests
cuda=$(stand_in cuda-stand-in recent libcuda.so.1 libcuda.so libcupti.so.13)/lib64
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

step the programs
headers=("$tools"/lib/python*/site-packages/nvidia/cu13/include)
cc -Wall -Werror -isystem "${headers[0]}" "$tests/cuda.c" -L"$cuda" -lcuda -o cuda
c++ -isystem /usr/include/trilinos "$tests/kokkos.cpp" -ltrilinos_kokkoscore -o kokkos

step timemark run
export TIMEMARK_TEST_COMMAND TIMEMARK_TEST_PROGRAMS=$work XDG_CACHE_HOME=$work/cache
export LD_LIBRARY_PATH=$cuda OCL_ICD_VENDORS=pocl.icd PYTHONDONTWRITEBYTECODE=1
"$tools/bin/python" "$tests/test_run.py" "${@:2}"
