#!/usr/bin/env bash
# Holds the Rust API to the released commit, with cargo-semver-checks.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

released=5ebd530
tools=$target/tools/semver
PATH=$PATH:$tools/bin

if ! command -v cargo-semver-checks >/dev/null; then
    step installing cargo-semver-checks
    CARGO_TARGET_DIR=$tools/build \
        cargo install --quiet --debug --locked --root "$tools" cargo-semver-checks@0.51.0
fi
git cat-file -e "$released^{commit}" || die "the clone lacks $released; run: git fetch --unshallow"
link_cust_to_the_stand_in

# timemark-cuda-sys is no public API. Every release of 0.1 must fit where the first one did.
step "the API against $released"
cargo semver-checks --baseline-rev "$released" --release-type minor --all-features \
    -p timemark -p timemark-core -p timemark-report \
    -p timemark-cuda -p timemark-opencl -p timemark-mlu -p cnrt-sys
