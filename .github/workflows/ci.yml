# Runs .ci/run: everything that a change must pass, apart from the tests that need a GPU.
name: ci

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.ref != 'refs/heads/main' }}

env:
  # Fixed, since a new Rust brings new lints and a new format of rustdoc's JSON.
  RUST_VERSION: 1.95.0

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Free disk space
        # The target folder and the toolkits take most of the 14 GB that a hosted runner promises.
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /opt/hostedtoolcache/CodeQL
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --component clippy,rustfmt --no-self-update
          rustup default "$RUST_VERSION"
      - name: Cache the toolkits and the linters
        # Compiled kernels are left out, so that every run compiles them with nvcc.
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/cudakit-tests
            ~/.cache/cudakit/toolkits
          key: tools-${{ runner.os }}-${{ env.RUST_VERSION }}-${{ hashFiles('.ci/run', 'tests/tools.sh', 'tests/compat/run', 'tests/compat/*.sh') }}
      - name: Cache compiled dependencies
        uses: Swatinem/rust-cache@v2
        with:
          save-if: ${{ github.ref == 'refs/heads/main' }}
      - run: .ci/run

  # What Wine and QEMU cannot try: Microsoft's own compiler, headers and linker, and NVIDIA's compilers for Arm.
  native:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2022, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --no-self-update
          rustup default "$RUST_VERSION"
      - uses: Swatinem/rust-cache@v2
      - name: Fetch the toolkit
        run: |
          toolkit=$(cargo run --locked -p cudakit-build --features cli -- toolkit install 13.0)
          echo "CUDAKIT_TOOLKIT=$toolkit" >>"$GITHUB_ENV"
      - name: Build the examples
        run: |
          cargo run --locked -p kernels-example
          cargo build --locked -p decoder -p network-example
      - name: Test the build
        if: runner.os == 'Windows'
        # Those two modules need what `tests/compat/run wine` prepares.
        run: |
          cargo test --locked -p cudakit-windows-tests -- --skip fetching:: --skip from_linux::
      - name: Test the runtime
        # Those tests need an NVRTC of their own.
        run: |
          cargo test --locked -p cudakit-stand-in -- --skip compiling::
