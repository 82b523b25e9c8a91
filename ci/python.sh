#!/usr/bin/env bash
# Builds the Python package, installs it outside the checkout as its users will, and tests it: on
# the host, on PoCL, on the stand-in drivers, and with PyTorch on the CPU.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh python3-venv ocl-icd-libopencl1 pocl-opencl-icd

checkout=$PWD
package=$PWD/crates/timemark-python
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
export PYTHONPYCACHEPREFIX=$work/bytecode
# PyTorch is 5 GB unpacked, so it is linked from a cache that `cargo clean` removes.
export UV_CACHE_DIR=$target/tools/uv UV_LINK_MODE=symlink
export UV_CONSTRAINT=$PWD/ci/python-versions.txt

step the tools
python3 -m venv "$work/tools"
export PATH=$work/tools/bin:$PATH
pip install --quiet --disable-pip-version-check --constraint "$UV_CONSTRAINT" uv maturin ziglang
uv pip install --quiet --python "$work/tools" auditwheel mypy pandas pyopencl pytest ruff \
    accelerate lightning torch torchvision transformers &
installing=$!

step the wheel
maturin build --quiet --profile dev --zig --compatibility manylinux_2_28 \
    --manifest-path "$package/Cargo.toml" --out "$work/wheels"
wheel=$(ls "$work"/wheels/timemark-*-cp310-abi3-manylinux_2_28_*.whl)
# The file has CUPTI's name, so that it counts as loaded and wins over the real one in PyTorch's wheels.
cuda=$(stand_in cuda-stand-in recent libcupti.so.13 libcuda.so.1)
hip=$(stand_in hip-stand-in recent,compiler libamdhip64.so.7)
mlu=$(stand_in cnrt-stand-in recent libcnrt.so)
wait "$installing"
tag=$(basename "$wheel" .whl)
audit=$(auditwheel show "$wheel")
[[ $(xargs -0 <<<"$audit" | tr '\n' ' ') =~ consistent\ with\ [^.]*\"${tag##*-}\" ]] ||
    die "the wheel does not keep to ${tag##*-}: $audit"
pip install --quiet --disable-pip-version-check --no-index "$wheel"
try_run timemark "$work/cache"

step ruff, mypy and stubtest
cd "$package"
ruff check --no-cache
ruff format --no-cache --check
mypy --cache-dir "$work/mypy"
cd "$work"
python -m mypy.stubtest --mypy-config-file "$package/pyproject.toml" timemark._native

step pytest
# Apart, because PyTorch brings a real CUPTI into its process.
tests=(pytest --quiet -p no:cacheprovider "$package")
"${tests[@]}" -m torch >"$work/torch.log" 2>&1 &
with_torch=$!
LD_LIBRARY_PATH=$cuda/lib64:$hip/lib64 NEUWARE_HOME=$mlu OCL_ICD_VENDORS=pocl.icd \
    "${tests[@]}" -m "not gpu and not torch"
wait "$with_torch" || die "$(cat "$work/torch.log")"
tail -1 "$work/torch.log"

"$checkout/ci/released.sh" python

step the package, from git
pip uninstall --quiet --yes timemark
(cd "$checkout" && repository_of_the_tree "$work/repository")
MATURIN_PEP517_ARGS="--profile dev" pip install --quiet --disable-pip-version-check \
    "git+file://$work/repository#subdirectory=crates/timemark-python"
pytest --quiet -p no:cacheprovider "$package"/tests/test_{package,regions}.py
step the Python package works
