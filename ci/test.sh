#!/usr/bin/env bash
# Everything that can be tested without a GPU. It installs the Debian packages that it lacks.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

# All at once and first, so that nobody waits ten minutes to be told of one.
ci/install.sh ocl-icd-libopencl1 pocl-opencl-icd libamdhip64-5 libclang-dev shellcheck \
    python3-venv openmpi-bin libopenmpi-dev cmake make g++ gfortran clang clang-tidy pkgconf \
    ocl-icd-opencl-dev opencl-clhpp-headers mesa-vulkan-drivers libvulkan1

ci/lint.sh
for vendor in none cuda cudarc cust hip opencl mlu all; do
    ci/vendor.sh "$vendor"
done
ci/wgpu.sh
ci/released.sh rust
ci/cudarc-versions.sh
ci/mpi.sh
ci/c.sh
ci/python.sh
step everything passed
