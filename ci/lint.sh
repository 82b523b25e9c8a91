#!/usr/bin/env bash
# The checks that run no code: formatting, lints, docs and the generated bindings.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh shellcheck libclang-dev

# sources PATTERN: the project's files of that name, in a checkout or an unpacked archive.
sources() {
    find . \( -name .git -o -name target -o -path "./${target#"$PWD"/}" \) -prune -o -name "$1" -print
}

step rustfmt
cargo fmt --all --check

step shellcheck
mapfile -t scripts < <(sources '*.sh')
shellcheck --external-sources .ci/run "${scripts[@]}"

# python.sh checks the Python package.
mapfile -t python < <(sources '*.py' | grep -v /timemark-python/)
if ((${#python[@]})); then
    step ruff and mypy
    tools=$target/tools/python
    if [[ ! -x $tools/bin/mypy ]]; then
        ci/install.sh python3-venv
        python3 -m venv "$tools"
        "$tools/bin/pip" install --quiet --disable-pip-version-check -c ci/python-versions.txt ruff mypy
    fi
    "$tools/bin/ruff" check --no-cache "${python[@]}"
    "$tools/bin/mypy" --strict --ignore-missing-imports --cache-dir "$tools/cache" "${python[@]}"
fi

step "the README's examples are the ones that the tests run"
diff <(block_of_the_readme rust) <(sed '1,/^$/d' crates/timemark/examples/first.rs)
diff <(block_of_the_readme cpp) crates/timemark-c/examples/first.cu

step imports
python3 ci/import_circles.py {crates,vendor-bindings}/*/src

link_cust_to_the_stand_in
# wgpu.sh lints that crate, in the one build of wgpu.
everything=(--workspace --exclude timemark-wgpu --features "$every_vendor,cust,cupti,nvml,tracing")

step clippy, with every feature but wgpu
cargo clippy "${everything[@]}" --all-targets -- -D warnings

step clippy, on the older stand-ins
cargo clippy -p hip-stand-in -p cnrt-stand-in -p cuda-stand-in --no-default-features \
    --features runtime,legacy -- -D warnings

step rustfmt and clippy, on the benchmark with candle, without its kernels
cargo fmt --check --manifest-path tests/benches/candle/Cargo.toml
cargo clippy --manifest-path tests/benches/candle/Cargo.toml --no-default-features -- -D warnings

step docs
RUSTDOCFLAGS="-D warnings" cargo doc "${everything[@]}" --no-deps

step the CNRT bindings
vendor-bindings/cnrt-sys/generate.sh --check
