#!/usr/bin/env bash
# Shows that one vendor's build holds no other vendor, lints it, runs its command and examples, and
# then that vendor's tests. It needs no GPU: OpenCL is PoCL, and the other drivers are stand-ins.
#
# No test runs in two builds. `none` has those above the backends. `all` is every vendor but cust,
# whose programs cannot start without libcuda, and has the manual's and the command's.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

cuda_crates="timemark-cuda timemark-cuda-sys"
hip_crates="timemark-hip timemark-hip-sys"
opencl_crates="timemark-opencl opencl3 cl3 opencl-sys"
mlu_crates="timemark-mlu cnrt-sys"
all_crates="$cuda_crates cudarc $hip_crates $opencl_crates $mlu_crates"

vendor=${1:-}
features=$vendor
case $vendor in
none) backend=host expected="" features="" ;;
cuda) backend=cuda expected=$cuda_crates ;;
cudarc) backend=cuda expected="$cuda_crates cudarc" ;;
cust) backend=cuda expected="$cuda_crates cust cust_raw" ;;
hip) backend=hip expected=$hip_crates ;;
opencl) backend=opencl expected=$opencl_crates ;;
mlu) backend=mlu expected=$mlu_crates ;;
all) backend=host expected=$all_crates features=$every_vendor ;;
*) die "usage: $0 none|cuda|cudarc|cust|hip|opencl|mlu|all" ;;
esac

holds_no_other_vendor() {
    local package found
    for package in timemark timemark-cli; do
        found=$(crates_in -p "$package" --no-default-features --features "$features" |
            awk -v names=" $all_crates cust cust_raw " 'index(names, " " $0 " ")' | xargs)
        echo "$package: ${found:-none}"
        if [[ $found != "$(xargs -n1 <<<"$expected" | LC_ALL=C sort | xargs)" ]]; then
            die "$package should hold exactly these vendor crates: ${expected:-none}"
        fi
    done
}

# Gives the command and the examples a device.
export_a_device() {
    case $backend in
    cuda) LD_LIBRARY_PATH=$CUDA_LIBRARY_PATH/lib64 ;;
    hip) LD_LIBRARY_PATH=$(stand_in hip-stand-in recent,compiler libamdhip64.so.7)/lib64 ;;
    mlu) NEUWARE_HOME=$(stand_in cnrt-stand-in recent libcnrt.so) ;;
    opencl) export OCL_ICD_VENDORS=pocl.icd POCL_DEVICES="pthread pthread" ;;
    esac
    export LD_LIBRARY_PATH NEUWARE_HOME TIMEMARK_DEVICE=$backend
}

run_the_programs() (
    local programs program scratch verdicts
    # Cargo leaves out the examples whose features are off.
    programs=$(programs_of build "${build[@]}" --bins --examples | sort)
    export_a_device
    if [[ $vendor == opencl ]]; then
        cargo test "${build[@]}" --bench with_criterion
    fi
    # Examples may save files.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
    check_device "$backend"
    while read -r program; do
        case $program in
        # It compiles its kernel, which takes NVRTC and a real GPU.
        */graph_decode) ;;
        */examples/*)
            echo "-- ${program##*/}"
            timeout 300 "$program" </dev/null
            ;;
        esac
    done <<<"$programs"
    if [[ $vendor == opencl ]]; then
        # On shared cores any verdict may come, so this asks only that the saved sizes are found again.
        verdicts=$("$target/debug/examples/cold_sweep" sweep.json || true)
        [[ $(grep -cE '^ramp n=[0-9]+ +[0-9].* (slower|faster|same|too noisy)' <<<"$verdicts") == 4 ]] ||
            die "cold_sweep did not compare its four sizes: $verdicts"
    fi
)

run_the_tests() {
    case $vendor in
    none)
        cargo_test "${build[@]}" -p timemark-core -p timemark-report -p timemark-run
        ;;
    cuda)
        cargo_test -p timemark-cuda -p timemark-cuda-sys --features cupti,nvml
        suite cuda:: --skip cuda::adapters:: --skip cuda::bench::
        ;;
    cudarc) suite cuda::adapters:: cuda::bench:: ;;
    cust)
        # With the same packages chosen, cust and the other dependencies are not built again.
        LD_LIBRARY_PATH=$CUDA_LIBRARY_PATH/lib64 \
            cargo_test "${build[@]}" -p timemark-tests --test backends cuda::adapters::
        ;;
    hip)
        cargo_test -p timemark-hip -p timemark-hip-sys
        suite --include-ignored hip::
        ;;
    opencl)
        cargo_test -p timemark-opencl
        suite --include-ignored opencl:: --skip hardware::
        ;;
    mlu)
        cargo_test -p timemark-mlu -p cnrt-sys
        suite mlu::
        ;;
    all)
        cargo_test -p timemark-tests --features "$every_vendor" --doc
        suite --skip cuda:: --skip hip:: --skip opencl:: --skip mlu::
        ;;
    esac
}

# Not the workspace, which would bring every backend into the build.
build=(-p timemark -p timemark-cli --no-default-features --features "$features")
case $backend in
cuda) link_cust_to_the_stand_in ;;
hip) ci/install.sh libamdhip64-5 ;;
opencl) ci/install.sh ocl-icd-libopencl1 pocl-opencl-icd ;;
esac

step "$vendor: the vendors in the build"
holds_no_other_vendor

# lint.sh has linted every vendor together, and each example has run where it has a device.
if [[ $vendor != all ]]; then
    step "$vendor: clippy"
    cargo clippy "${build[@]}" --lib --bins --examples -- -D warnings
    # Its tests need `tracing`, and the programs share their build.
    [[ $vendor != none ]] || build+=(--features tracing)
    step "$vendor: the command and the examples, on $backend"
    run_the_programs
fi

step "$vendor: tests"
run_the_tests
step "$vendor: passed"
