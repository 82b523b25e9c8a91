#!/usr/bin/env bash
# Tries the release as its users will get it, outside the checkout: from git and from the packages.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

step the size of the smallest CUDA build
outside=$(crates_in -p timemark --features cuda | grep -v '^timemark')
count=$(wc -l <<<"$outside")
echo "$count outside dependencies: $(xargs <<<"$outside")"
((count <= 30)) || die "timemark with only cuda may have 30 outside dependencies"
if grep -Ex 'clap.*|indicatif|tokio.*|async-.*|smol|futures.*' <<<"$outside"; then
    die "the library may not depend on the crates above"
fi

cuda=$(stand_in cuda-stand-in recent libcuda.so.1 libcuda.so)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# A fresh folder, because cargo takes a packaged crate to be unchanged while its version is.
export CARGO_TARGET_DIR=$work/target

mkdir "$work/crates"
repository_of_the_tree "$work/repository"
cd "$work/repository"
url=file://$work/repository

step cargo package
unpublished=()
while read -r manifest; do
    unpublished+=(--exclude "$(sed -n '0,/^name = /s/^name = "\(.*\)"/\1/p' "$manifest")")
done < <(git grep --files-with-matches '^publish = false' -- '*Cargo.toml')
# Verifying timemark-wgpu would build wgpu again, and the command cannot be packaged without it.
# The command's package is installed below.
cargo package --workspace "${unpublished[@]}" --exclude timemark-wgpu --exclude timemark-cli
cargo package --workspace "${unpublished[@]}" --no-verify --quiet

patches=()
for crate in "$work"/target/package/*.crate; do
    tar --extract --touch --file "$crate" -C "$work/crates"
    folder=$work/crates/$(basename "$crate" .crate)
    for licence in LICENSE-MIT LICENSE-APACHE; do
        cmp "$licence" "$folder/$licence" || die "${crate##*/} lacks $licence"
    done
    name=${folder##*/}
    patches+=(--config "patch.crates-io.${name%-*}.path='$folder'")
    # timemark-wgpu has a version of its own.
    [[ ${name%-*} != timemark ]] || version=${name##*-}
done

# try_the_command SOURCE...: installs it from that source, and runs it.
try_the_command() {
    cargo install --quiet --debug --force --root "$work/installed" "$@"
    local timemark=$work/installed/bin/timemark command
    "$timemark" demo --steps 20 --size 64
    "$timemark" completions bash | bash -n
    try_run "$timemark" "$work/cache"
    for command in run devices check demo show trace compare completions; do
        [[ $("$timemark" help "$command") == *Examples:* ]] || die "$command has no examples in its help"
    done
}

# try_the_readme SOURCE [CARGO OPTION]...: runs the README's Rust in a new crate, on the stand-in.
try_the_readme() {
    local dependencies
    dependencies=$(cd "$work/repository" && block_of_the_readme toml)
    rm -rf "$work/user"
    cargo new --quiet --vcs none "$work/user"
    echo "${dependencies/'timemark = { version = "0.1"'/"timemark = { $1"}" >>"$work/user/Cargo.toml"
    (cd "$work/repository" && block_of_the_readme rust) >"$work/user/src/main.rs"
    (cd "$work/user" && LD_LIBRARY_PATH=$cuda/lib64 cargo run --quiet "${@:2}")
}

cd "$work"
step the command, from git
try_the_command --git "$url" timemark-cli
step the command, from the packages
try_the_command --path "$work/crates/timemark-cli-$version" "${patches[@]}"
CARGO_TARGET_DIR=$target "$work/repository/ci/run.sh" "$work/installed/bin/timemark"
step the README, from git
try_the_readme "git = \"$url\""
step the README, from the packages
try_the_readme "version = \"$version\"" "${patches[@]}"
step the packages work
