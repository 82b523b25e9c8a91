#!/usr/bin/env bash
# Lints timemark-wgpu, and runs its tests, its examples and the command on Mesa's lavapipe.
#
# wgpu is slow to compile. So no other script of test.sh builds it, and every command here shares
# one build. cross.sh checks the crate's docs.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh mesa-vulkan-drivers libvulkan1

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
drivers=(/usr/share/vulkan/icd.d/lvp_icd*.json)
export VK_DRIVER_FILES=${drivers[0]} XDG_RUNTIME_DIR=$work
unset WGPU_BACKEND

# Clippy lints in the build itself, since `cargo clippy` would check all of wgpu once more.
export RUSTC_WORKSPACE_WRAPPER=$PWD/ci/clippy-as-rustc.sh
build=(-p timemark-wgpu -p timemark-cli --no-default-features --features wgpu)

step a build without the feature holds no wgpu
crates=$(crates_in -p timemark -p timemark-cli -p timemark-c -p timemark-python)
if grep wgpu <<<"$crates"; then
    die "only the command's feature wgpu may bring the crates above"
fi

step the build, and clippy
cargo build "${build[@]}" --bins --examples --test passes

step tests
cargo_test "${build[@]}" --lib --test passes -- --include-ignored
cargo_test "${build[@]}" --doc

step the command and the examples
cd "$work"
# shows PATTERN PROGRAM...: runs it, and requires a line of its output to match.
shows() {
    timeout 300 "$target/debug/$2" "${@:3}" </dev/null | tee output
    grep -Eq "$1" output || die "no line matches $1"
}
shows '^wgpu:0 +llvmpipe' timemark devices
check_device wgpu
shows '^    energy +2 +[0-9<]' timemark demo --device wgpu --steps 20 --size 64
shows '^    back +50 +[0-9<]' examples/compute
shows '^      lamp +30 +[0-9<]' examples/render
step wgpu works
