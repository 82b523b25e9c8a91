# shellcheck shell=bash
# Sourced by the other scripts. With the same settings they reuse each other's builds.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR=$target
export CARGO_PROFILE_DEV_DEBUG=${CARGO_PROFILE_DEV_DEBUG:-false}
export CARGO_INCREMENTAL=${CARGO_INCREMENTAL:-0}
unset TIMEMARK TIMEMARK_{DEVICE,SAVE,SAVE_EVERY,PRINT,KERNELS,GRAPHS,SAMPLE,TIMELINE,DEPTH,RUN}

# The features that one program can hold and still start with no driver, which leaves out cust.
every_vendor=cudarc,hip,opencl,mlu

# Prints a heading, with the time since the script began.
step() {
    printf '\n== %s [%s, %d:%02d]\n' "$*" "${0##*/}" $((SECONDS / 60)) $((SECONDS % 60)) >&2
}

die() {
    echo "error: $*" >&2
    exit 1
}

# stand_in PACKAGE FEATURE NAME...: builds a stand-in driver, and prints the folder whose lib64
# holds it under each NAME.
stand_in() {
    local package=$1 feature=$2 home=$target/ci/$1+$2 name
    shift 2
    CARGO_TARGET_DIR=$target/stand-ins \
        cargo build --quiet -p "$package" --no-default-features --features "$feature" || return
    install -D "$target/stand-ins/debug/lib${package//-/_}.so" "$home/lib64/$1" || return
    for name in "${@:2}"; do
        ln -sf "$1" "$home/lib64/$name"
    done
    echo "$home"
}

# cust needs a libcuda to link against, and takes the stand-in for one.
link_cust_to_the_stand_in() {
    CUDA_LIBRARY_PATH=$(stand_in cuda-stand-in recent libcuda.so.1 libcuda.so)
    export CUDA_LIBRARY_PATH
}

# cargo_test ARGUMENT...: `cargo test`, which here fails if no test ran, as when a filter is stale.
cargo_test() (
    log=$(mktemp)
    trap 'rm "$log"' EXIT
    cargo test "$@" | tee "$log" || exit
    grep -Eq '^test result: .* [1-9][0-9]* passed' "$log" || die "no test ran: cargo test $*"
)

# suite ARGUMENT...: runs the chosen tests of the real backends. Every script shares this one build.
suite() {
    cargo_test -p timemark-tests --features "$every_vendor" --test backends -- "$@"
}

# check_device NAME: runs the built command's check again while it cannot tell, as under load.
check_device() {
    local status
    for _ in {1..5}; do
        "$target/debug/timemark" check "$1" && status=0 || status=$?
        ((status == 2)) || break
    done
    return "$status"
}

# try_run TIMEMARK FOLDER: shows that an installed command carries its library, unpacked in FOLDER.
try_run() {
    local table
    table=$(XDG_CACHE_HOME=$2 "$1" run "$1" demo --device host --steps 7 --size 24 2>&1 >/dev/null)
    grep -Eq '^ *flux +7 ' <<<"$table" || die "$1 run gave no table: $table"
}

# from_conda_forge NAME PACKAGE...: installs them once, and prints their prefix.
from_conda_forge() {
    local prefix=$target/tools/$1
    command -v micromamba >/dev/null || die "this script needs micromamba on the PATH"
    if [[ ! -d $prefix/bin ]]; then
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${@:2}" >&2 || return
    fi
    echo "$prefix"
}

# repository_of_the_tree DIR: makes a repository of the working tree, so that changes count before
# they are committed.
repository_of_the_tree() {
    mkdir "$1"
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --files-from - --ignore-failed-read | tar --extract -C "$1"
    git -C "$1" init --quiet --initial-branch main
    git -C "$1" add --all
    git -C "$1" -c user.name=ci -c user.email= -c commit.gpgsign=false \
        commit --quiet --message "Working tree"
}

# Runs cargo with these arguments, and prints the path of each program that it built.
programs_of() {
    cargo "$@" --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# Prints the name of each crate in the build that the `cargo tree` arguments choose.
crates_in() {
    cargo tree --edges normal,build --prefix none "$@" | cut -d' ' -f1 | LC_ALL=C sort -u
}

# block_of_the_readme LANGUAGE: prints its first block of code in that language.
block_of_the_readme() {
    awk -v start="^\`\`\`$1" '/^```/ && inside { exit } inside; $0 ~ start { inside = 1 }' README.md
}

# files_of_the_page PAGE FOLDER: writes each block whose first line is a comment with a file's name.
files_of_the_page() {
    awk -v folder="$2" '/^```/ { file = ""; first = !inside; inside = !inside; next }
        first && /^(\/\/|#|!) [a-z]+\.[a-z0-9]+$/ { file = folder "/" $2 }
        { first = 0 } file { print >file }' "$1"
}
