#!/usr/bin/env bash
# Lints, builds and tests one vendor's build, runs its examples, and shows that it holds no other
# vendor. It needs no GPU: CUDA and CNRT are stand-ins, and OpenCL is PoCL.
#
# `all` is every vendor in one build, less cust, whose programs cannot start without libcuda.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

cuda_crates="timemark-cuda timemark-cuda-sys"
opencl_crates="timemark-opencl opencl3 cl3 opencl-sys"
mlu_crates="timemark-mlu cnrt-sys"
vendor_crates="$cuda_crates cudarc cust cust_raw $opencl_crates $mlu_crates"

vendor=${1:-}
features=$vendor
case $vendor in
none) backend=host expected="" features="" ;;
cuda) backend=cuda expected=$cuda_crates ;;
cudarc) backend=cuda expected="$cuda_crates cudarc" ;;
cust) backend=cuda expected="$cuda_crates cust cust_raw" ;;
opencl) backend=opencl expected=$opencl_crates ;;
mlu) backend=mlu expected=$mlu_crates ;;
all) backend=host expected="$cuda_crates cudarc $opencl_crates $mlu_crates" features=cudarc,opencl,mlu ;;
*) die "usage: $0 none|cuda|cudarc|cust|opencl|mlu|all" ;;
esac

# Not the workspace, which would bring every backend into the build.
build=(-p timemark -p timemark-cli -p timemark-tests --no-default-features --features "$features")
if [[ $vendor == all ]]; then
    build=(--workspace --features "$features,tracing")
fi

# The environment in which the command and the examples find a device.
device=("TIMEMARK_DEVICE=$backend")
case $backend in
cuda)
    link_cust_to_the_stand_in
    device+=("LD_LIBRARY_PATH=$CUDA_LIBRARY_PATH/lib64")
    if [[ $vendor == cust ]]; then
        export LD_LIBRARY_PATH=$CUDA_LIBRARY_PATH/lib64
    fi
    ;;
mlu) device+=("NEUWARE_HOME=$(stand_in cnrt-stand-in recent libcnrt.so)") ;;
opencl) device+=(OCL_ICD_VENDORS=pocl.icd "POCL_DEVICES=pthread pthread") ;;
esac
if [[ $features == *opencl* ]]; then
    ci/install.sh ocl-icd-libopencl1 pocl-opencl-icd
fi

step "$vendor: the vendors in the build"
for package in timemark timemark-cli; do
    found=$(crates_in -p "$package" --no-default-features --features "$features" |
        awk -v names=" $vendor_crates " 'index(names, " " $0 " ")' | xargs)
    echo "$package: ${found:-none}"
    if [[ $found != "$(xargs -n1 <<<"$expected" | LC_ALL=C sort | xargs)" ]]; then
        die "$package should hold exactly these vendor crates: ${expected:-none}"
    fi
done

step "$vendor: clippy"
cargo clippy "${build[@]}" --all-targets -- -D warnings

step "$vendor: tests"
case $vendor in
none | all) cargo test "${build[@]}" ;;
# The tests above the backends are the same in every build, so `none` and `all` are enough.
*) cargo test "${build[@]}" --test backends "$backend::" ;;
esac
if [[ $vendor == opencl ]]; then
    cargo test "${build[@]}" --test backends -- --ignored cpu:: pocl:: layer::
fi

step "$vendor: the command and the examples, on $backend"
# Cargo leaves out the examples whose features are off.
programs=$(programs_of build "${build[@]}" --bins --examples | sort)
# Examples may save files.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
env "${device[@]}" "$target/debug/timemark" check "$backend"
while read -r program; do
    # Each example has run in its own vendor's build, where it has a device.
    # graph_decode compiles its kernel, which takes NVRTC and a real GPU.
    if [[ $program == */examples/* && $program != */graph_decode && $vendor != all ]]; then
        echo "-- ${program##*/}"
        env "${device[@]}" timeout 300 "$program" </dev/null
    fi
done <<<"$programs"
if [[ $vendor == opencl ]]; then
    # On shared cores any verdict may come, so this asks only that the saved sizes are found again.
    verdicts=$(env "${device[@]}" "$target/debug/examples/cold_sweep" sweep.json || true)
    [[ $(grep -cE '^ramp.* (slower|faster|same|too noisy)' <<<"$verdicts") == 4 ]] ||
        die "cold_sweep did not compare its four sizes: $verdicts"
    cd "$OLDPWD"
    env "${device[@]}" cargo test "${build[@]}" --bench with_criterion
fi
step "$vendor: passed"
