#!/usr/bin/env bash
# Checks from Linux that the library, the command and their tests compile for Windows and macOS, and
# timemark-wgpu for wasm32 too. It links and runs nothing. micromamba takes the compiler and the
# targets from conda-forge.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
wasm=wasm32-unknown-unknown
prefix=$(from_conda_forge cross rust=1.96.0 "${targets[@]/#/rust-std-}" "rust-std-$wasm")
export PATH=$prefix/bin:$PATH CARGO_TARGET_DIR=$target/cross

# criterion has some C, which is never linked here: it is enough that its archive exists.
archiver=$CARGO_TARGET_DIR/archiver
install -D /dev/stdin "$archiver" <<'END'
#!/bin/sh
for word; do case $word in *.a) touch "${word#-out:}" ;; esac; done
END

for triple in "${targets[@]}"; do
    step "$triple"
    env "CC_${triple//-/_}=true" "AR_${triple//-/_}=$archiver" cargo check --target "$triple" \
        -p timemark -p timemark-cli -p timemark-report -p timemark-tests \
        --features "$every_vendor,cupti,nvml,tracing" --lib --bins --tests
done

wgpu=(-p timemark-wgpu -p timemark-cli --no-default-features --features wgpu)
for triple in "${targets[@]}"; do
    step "wgpu on $triple"
    cargo check --target "$triple" "${wgpu[@]}" --lib --bins --examples --test passes
done

step "wgpu on $wasm, and its docs"
cargo check --target "$wasm" -p timemark-wgpu
RUSTDOCFLAGS="-D warnings" cargo doc --target "$wasm" -p timemark-wgpu --no-deps
step all compile
