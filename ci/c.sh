#!/usr/bin/env bash
# Uses the C library as its users do, outside the checkout: from an install that has been moved,
# from the binary archive and through FetchContent, on PoCL and the stand-in drivers.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh cmake make g++ gfortran clang clang-tidy pkgconf python3-venv libopenmpi-dev \
    openmpi-bin ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd
tools=$target/tools/c
if [[ ! -x $tools/bin/fortitude ]]; then
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check \
        cargo-zigbuild==0.24.0 ziglang==0.15.2 clang-format==19.1.7 fortitude-lint==0.10.0
fi

checkout=$PWD
crate=$PWD/crates/timemark-c
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
jobs=$(nproc)
export PATH=$crate/tests/cuda_toolkit:$tools/bin:$PATH CMAKE_BUILD_PARALLEL_LEVEL=$jobs
debug=-DTIMEMARK_CARGO_PROFILE=dev

step the header is cbindgen\'s, and no panic crosses it
"$crate/generate.sh" --check
cargo_test -p timemark-c --lib

step the stand-ins, and the Rust programs that the tests call
cuda=$(stand_in cuda-stand-in recent libcuda.so.1 libcuda.so libcupti.so.13)/lib64
hip=$(stand_in hip-stand-in recent libamdhip64.so.7)/lib64
NEUWARE_HOME=$(stand_in cnrt-stand-in recent libcnrt.so)
cargo build -p timemark-c --example peer
cargo build -p timemark-cli
export NEUWARE_HOME LIBRARY_PATH=$cuda LD_LIBRARY_PATH=$cuda:$hip OCL_ICD_VENDORS=pocl.icd

step an install, moved
cmake -S "$crate" -B "$work/build" "$debug" -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
cmake --build "$work/build"
cmake --install "$work/build" --prefix "$work/first place" >/dev/null
mv "$work/first place" "$work/install"
rm -r "$work/build"

step the binary archive
cd "$work"
"$crate/archive.sh" "$debug"
mkdir archive
tar --extract --strip-components 1 --file timemark-*-linux.tar.gz -C archive
try_run install/bin/timemark "$work/install/cache"
try_run archive/bin/timemark "$work/archive/cache"
newest=$(objdump -T archive/{lib/libtimemark.so,bin/timemark,cache/timemark/*/*.so} |
    grep -o 'GLIBC_[0-9.]*' | sort -uV | tail -1)
printf '%s\n' "$newest" GLIBC_2.17 | sort -CV || die "the archive needs $newest"

declared=$(grep -v '^ *//' "$crate/include/timemark.h" | grep -oP '\btimemark_(?!detail)\w+(?=\()' | sort -u)
for library in {install,archive}/lib/libtimemark.so; do
    [[ $(objdump -p "$library") =~ SONAME\ +libtimemark\.so\.0 ]] || die "$library has no SONAME"
    diff <(nm -D --defined-only --format just-symbols "$library" | sort) - <<<"$declared" ||
        die "$library should export exactly the calls of timemark.h"
done

cp -r "$crate/tests" project
mkdir project/manual
files_of_the_page "$checkout/docs/c.md" project/manual

# try_the_project FOLDER OPTION...
try_the_project() {
    cmake -S project -B "$@" >/dev/null
    cmake --build "$1" -- --quiet
    (cd "$1" && ctest --no-tests=error --output-on-failure --timeout 120 --parallel "$jobs")
}

step C, C++ and Fortran against the install, under AddressSanitizer
try_the_project found -DCMAKE_PREFIX_PATH="$work/install"

step the same through FetchContent
(cd "$checkout" && repository_of_the_tree "$work/repository")
try_the_project fetched -DTIMEMARK_URL="file://$work/repository" "$debug"

step the CUDA programs, against the archive
export PKG_CONFIG_PATH=$work/archive/lib/pkgconfig LD_LIBRARY_PATH=$work/archive/lib:$LD_LIBRARY_PATH
"$crate/tests/cuda.sh" "$target/debug/examples/libpeer.so" 1

step the examples for OpenCL and Fortran, against the archive
read -ra flags <<<"$(pkg-config --cflags --libs timemark)"
c++ -std=c++17 "$crate"/examples/md_step/{main,opencl}.cpp "${flags[@]}" -lOpenCL -o md_step
./md_step | tee table
[[ $(grep -Ec '^ *nonbonded +50 ' table) == 2 ]] || die "md_step lacks its calls on two queues"
mpifort "$(pkg-config --variable fortran_source timemark)" "$crate/examples/heat.f90" "${flags[@]}"
timeout 120 mpirun --allow-run-as-root --oversubscribe --host localhost -n 4 ./a.out
"$target/debug/timemark" show heat-*.json | tee table
grep -Eq '^  stencil +4 +80 ' table || die "heat lacks its 80 calls on 4 ranks"

"$checkout/ci/released.sh" c

step clang-format, clang-tidy and fortitude
cd "$crate"
mapfile -t sources < <(find . -name '*.c' -o -name '*.cpp' -o -name '*.cu')
mapfile -t headers < <(find . \( -name '*.h' -o -name '*.hpp' -o -name '*.cuh' \) ! -name timemark.h)
clang-format --style=file:.clang-format --dry-run --Werror "${sources[@]}" "${headers[@]}" \
    ../timemark-run/benches/*.{cpp,cu}
fortitude check
for source in "${sources[@]}"; do
    case $source in
    *.c) options="-std=c99 $(mpicc --showme:compile | sed 's/-I/-isystem /g')" ;;
    */disabled.cpp) options="-std=c++17 -DTIMEMARK_DISABLE" ;;
    *.cpp) options=-std=c++17 ;;
    *.cu) options="-std=c++17 $(xargs <tests/cuda_toolkit/flags)" ;;
    esac
    # Skipping the templates that nobody uses saves a third of the time.
    echo "$source -- -fdelayed-template-parsing -Iinclude -isystem tests/cuda_toolkit $options"
done | xargs -L 1 -P "$jobs" clang-tidy --quiet
step C, C++ and Fortran passed
