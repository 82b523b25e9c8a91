#!/usr/bin/env bash
# Runs the OpenCL suite, the check and the demo on two more runtimes for the CPU, which micromamba
# takes from conda-forge.
# Usage: ci/opencl-runtimes.sh [pocl|intel]...
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

(($#)) || set -- pocl intel
tests=$(programs_of test -p timemark-tests --features "$every_vendor" --test backends --no-run)
[[ $("$tests" --list --ignored cpu::) == *": test"* ]] || die "no test has cpu:: in its path"
cargo build -p timemark-cli

for runtime in "$@"; do (
    case $runtime in
    pocl) package=pocl-cpu=7 platform="Portable Computing Language" ;;
    intel) package=intel-opencl-rt=2026 platform="Intel(R) OpenCL" ;;
    *) die "usage: $0 [pocl|intel]..." ;;
    esac
    step "$package"
    prefix=$(from_conda_forge "$runtime" "$package" ocl-icd)
    # They need a newer libstdc++ than the system's, which another driver would load first.
    export LD_LIBRARY_PATH=$prefix/lib OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors
    check_device opencl
    "$target/debug/timemark" demo --device opencl --steps 20 --size 128
    TIMEMARK_TEST_OPENCL=$platform "$tests" --ignored cpu::
) done
step each runtime passed
