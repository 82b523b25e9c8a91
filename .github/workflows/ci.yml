# Each job on Linux is one script from ci/, which runs the same on a developer's machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # The lowest version that the crates claim. A newer one brings new lints.
  RUSTUP_TOOLCHAIN: "1.95.0"
  CARGO_TERM_COLOR: always

jobs:
  script:
    name: ${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        script:
          - lint.sh
          - vendor.sh none
          - vendor.sh cuda
          - vendor.sh cudarc
          - vendor.sh cust
          - vendor.sh hip
          - vendor.sh opencl
          - vendor.sh mlu
          - vendor.sh all
          - c.sh
          - cross.sh
          - cudarc-versions.sh
          - mpi.sh
          - opencl-runtimes.sh
          - package.sh
          - python.sh
          - released.sh rust
          - valgrind.sh
          - wgpu.sh
    steps:
      - uses: actions/checkout@v4
        with:
          # released.sh needs the released commit.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - if: matrix.script == 'mpi.sh'
        run: ci/install.sh openmpi-bin ocl-icd-libopencl1 pocl-opencl-icd
      - if: matrix.script == 'cross.sh' || matrix.script == 'opencl-runtimes.sh'
        uses: mamba-org/setup-micromamba@v2
      - run: ci/${{ matrix.script }}

  # The scripts are for Linux. Here the library, the command and their tests are built and linked.
  other-systems:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [windows-2025, macos-15]
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal
      - run: cargo test --no-run -p timemark -p timemark-cli -p timemark-report --features tracing
      - run: cargo run -p timemark-cli -- devices

  # The hardware jobs are off until a repository variable names them. They never run a pull
  # request, whose code would run on the owner's machine.
  nvidia:
    if: vars.NVIDIA_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, nvidia]
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: ci/hardware.sh

  amd:
    if: vars.AMD_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, amd]
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo run --release -p timemark-cli --no-default-features --features hip -- check hip
      - run: cargo run --release -p timemark --features hip --example vendors

  mlu:
    if: vars.MLU_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, linux, mlu]
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo run --release -p timemark-cli --no-default-features --features mlu -- check mlu
      - run: cargo run --release -p timemark --features mlu --example mlu_raw_queue
