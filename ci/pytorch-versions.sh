#!/usr/bin/env bash
# Runs the tests of PyTorch, on the CPU, with the oldest and the newest version that the manual names.
# Each is a download of some gigabytes, so CI leaves this out.
#
# Usage: pytorch-versions.sh [VERSION]...
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

(($#)) || set -- 2.7 2.16
ci/install.sh python3-venv

package=$PWD/crates/timemark-python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PYTHONPYCACHEPREFIX=$target/tools/bytecode PYTHONPATH=$work/site
export UV_CACHE_DIR=$target/tools/uv UV_LINK_MODE=symlink
grep -Ev '^(torch|nvidia)' ci/python-versions.txt >"$work/versions.txt"

step the package
cargo build --quiet -p timemark-python -p timemark-cli
cp -r "$package/python" "$work/site"
cp "$target/debug/lib_native.so" "$work/site/timemark/_native.abi3.so"
cd "$work"

for version; do
    step "PyTorch $version"
    tools=$target/tools/pytorch-$version
    [[ -x $tools/bin/pip ]] || python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check --constraint versions.txt uv
    "$tools/bin/uv" pip install --quiet --python "$tools/bin/python" --constraint versions.txt \
        "torch==$version.*" accelerate lightning pandas pytest torchvision transformers
    "$tools/bin/pytest" --quiet -p no:cacheprovider -m torch "$package"
done
step these versions of PyTorch work
