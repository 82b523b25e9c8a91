#!/usr/bin/env bash
# Builds the programs of the released manual and its examples against today's code, and runs them on
# PoCL and the stand-in drivers. A program that follows that manual must keep working.
#
# `rust` stands alone. c.sh calls `c` once pkg-config finds its archive, and python.sh calls `python`
# once its wheel is installed.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

commit=56989d4
language=${1:-}
[[ $language =~ ^(rust|c|python)$ ]] || die "usage: $0 rust|c|python"
git cat-file -e "$commit^{commit}" || die "the clone lacks $commit; run: git fetch --unshallow"

checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
released=$work/released
mkdir "$released"
git archive "$commit" README.md docs crates/timemark/examples crates/timemark-{c,python} |
    tar --extract -C "$released"

# prints PATTERN PROGRAM...: runs it, and requires a line of its output to match.
prints() {
    echo "-- ${*:2}"
    if ! TIMEMARK_PRINT=on timeout 300 "${@:2}" </dev/null >output 2>&1 || ! grep -Eq "$1" output; then
        die "it failed, or no line matches $1: $(cat output)"
    fi
}

rust() {
    local libraries name page flags=(--edition 2024 -L "dependency=$target/debug/deps")
    ci/install.sh ocl-icd-libopencl1 pocl-opencl-icd
    LD_LIBRARY_PATH=$(stand_in cuda-stand-in recent libcuda.so.1 libcuda.so)/lib64
    NEUWARE_HOME=$(stand_in cnrt-stand-in recent libcnrt.so)
    export LD_LIBRARY_PATH NEUWARE_HOME OCL_ICD_VENDORS=pocl.icd POCL_DEVICES="pthread pthread"

    # With an example, cargo builds all that the examples use, as it does for vendor.sh.
    libraries=$(cargo build -p timemark -p timemark-cli --no-default-features --example first \
        --features "$every_vendor,tracing" --message-format json-render-diagnostics |
        grep -o '[^"]*\.rlib')
    for name in timemark cfg_if cnrt_sys cudarc metrics metrics_exporter_prometheus opencl3 \
        tracing tracing_subscriber; do
        flags+=(--extern "$name=$(grep -Em1 "/lib$name(-[0-9a-f]+)?\.rlib$" <<<"$libraries")")
    done
    cd "$work"

    step the released manual, in Rust
    for page in "$released"/README.md "$released"/docs/{benchmarks,migrating,profiler,recipes,writing-a-backend}.md; do
        rustdoc --test "$page" "${flags[@]}" --test-args --quiet
    done

    step the released examples, in Rust
    printf '%s\0' "$released"/crates/timemark/examples/*.rs |
        xargs -0 -n 1 -P "$(nproc)" rustc "${flags[@]}" --cap-lints allow --cfg 'feature="cudarc"'
    # graph_decode compiles its kernel, which takes NVRTC and a real GPU.
    for name in first vendors mlu_raw_queue molecular_dynamics partitions cold_sweep prometheus; do
        TIMEMARK_DEVICE=opencl prints . "./$name"
    done
}

c() {
    local flags module crate=$released/crates/timemark-c
    pkg-config --exists timemark || die "pkg-config does not find timemark; run ci/c.sh"
    read -ra flags <<<"$(pkg-config --cflags --libs timemark)"
    module=$(pkg-config --variable fortran_source timemark)
    # The stand-in for the toolkit goes with today's stand-in driver.
    PATH=$checkout/crates/timemark-c/tests/cuda_toolkit:$PATH
    cd "$work"

    step the released manual and examples, in C, C++ and Fortran
    files_of_the_page "$released/docs/c.md" .
    cat >ranks.c <<'END'
#include "report.c"

int main(void) {
    MPI_Init(NULL, NULL);
    report(timemark_profiler_new());
    return MPI_Finalize();
}
END
    cc -std=c99 -c simulate.c "${flags[@]}"
    c++ -std=c++17 -I"$checkout/crates/timemark-c/tests/cuda_toolkit" -o manual \
        "$crate/tests/manual.cpp" measure.cpp simulate.o "${flags[@]}" -lcuda
    mpicc -o ranks ranks.c "${flags[@]}"
    mpifort -c "$module"
    mpifort -o relax relax.f90 timemark.o "${flags[@]}"
    mpifort -o heat "$crate/examples/heat.f90" timemark.o "${flags[@]}"
    nvcc -std=c++17 -o first "$crate/examples/first.cu" "${flags[@]}"
    nvcc -std=c++17 -o saxpy "$crate/examples/saxpy.cu" "${flags[@]}"
    nvcc -std=c++17 -o md_cuda "$crate"/examples/md_step/{main.cpp,cuda.cu} "${flags[@]}"
    c++ -std=c++17 -o md_opencl "$crate"/examples/md_step/{main,opencl}.cpp "${flags[@]}" -lOpenCL

    local mpirun=(mpirun --allow-run-as-root --oversubscribe --host localhost -n 2)
    prints '^ *forces +5 ' ./manual
    prints '^2 ranks' "${mpirun[@]}" ./ranks
    prints '^ *stencil +100 ' ./relax
    prints '^ *stencil +20 ' "${mpirun[@]}" ./heat
    prints '^ *scale +100 ' ./first
    prints 'saxpy.*16777216' ./saxpy
    prints '^ *nonbonded +50 ' ./md_cuda
    prints '^ *nonbonded +50 ' ./md_opencl
}

python() {
    step the released manual, in Python
    cd "$work"
    OCL_ICD_VENDORS=pocl.icd pytest --quiet -p no:cacheprovider -m "not gpu" \
        "$released/crates/timemark-python/tests/test_docs.py"
}

"$language"
step the released programs work
