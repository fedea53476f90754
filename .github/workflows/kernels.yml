# Builds kernels-example's kernels on one runner for each architecture, merges the shards, and
# builds the crate from the result with no toolkit. For a version tag, it also uploads the bundle
# to that release, for `prebuilt-url`. Copy it, and change the two variables.
name: kernels

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

env:
  # The folder of the package that has the kernels.
  PACKAGE: kernels-example
  # In another repository: `--git URL cudakit-build`, or the name that it was published under, such as `NAME-build`.
  CUDAKIT_SOURCE: --path cudakit-build

jobs:
  matrix:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - name: Install the command
        run: |
          read -ra source <<<"$CUDAKIT_SOURCE"
          cargo install --locked --features cli --root "$RUNNER_TEMP/tool" "${source[@]}"
          echo "$RUNNER_TEMP/tool/bin" >>"$GITHUB_PATH"
      - uses: actions/upload-artifact@v4
        with:
          name: tool
          path: ${{ runner.temp }}/tool/bin/cargo-cudakit
      - id: matrix
        name: List the architectures
        run: |
          matrix=$(cargo cudakit matrix --manifest-path "$PACKAGE/Cargo.toml")
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  shard:
    needs: matrix
    runs-on: ubuntu-24.04
    strategy:
      matrix: ${{ fromJSON(needs.matrix.outputs.matrix) }}
    env:
      CUDAKIT_ARCHS: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tool
          path: ~/.cargo/bin
      - run: chmod +x ~/.cargo/bin/cargo-cudakit
      - name: Build one architecture
        run: cargo cudakit build --manifest-path "$PACKAGE/Cargo.toml" --out "shards/shard-$CUDAKIT_ARCHS"
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.arch }}
          path: shards/shard-${{ matrix.arch }}

  merge:
    needs: shard
    runs-on: ubuntu-24.04
    env:
      CUDAKIT_TOOLKIT: none
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tool
          path: ~/.cargo/bin
      - run: chmod +x ~/.cargo/bin/cargo-cudakit
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - name: Merge the shards
        # A single artifact is downloaded without a folder of its own, so look for the manifests.
        run: find shards -name manifest.toml -printf '%h\0' | xargs -0 cargo cudakit merge --out bundle
      - name: Verify the bundle
        run: cargo cudakit verify --manifest-path "$PACKAGE/Cargo.toml" bundle
      - uses: actions/upload-artifact@v4
        with:
          name: bundle
          path: bundle

  no-toolkit:
    needs: merge
    runs-on: ubuntu-24.04
    env:
      CUDAKIT_TOOLKIT: none
      CUDAKIT_PREBUILT: ${{ github.workspace }}/bundle
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: bundle
          path: bundle
      - name: Build with no toolkit
        run: cargo build --manifest-path "$PACKAGE/Cargo.toml"

  # The package then needs only the release's manifest.toml in its `prebuilt` folder, and
  #   prebuilt-url = "https://github.com/OWNER/REPOSITORY/releases/download/TAG/"
  upload:
    needs: no-toolkit
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: bundle
          path: bundle
      - name: Upload the files to the release
        run: |
          gh release view "$GITHUB_REF_NAME" >/dev/null || gh release create "$GITHUB_REF_NAME" --notes ''
          gh release upload "$GITHUB_REF_NAME" bundle/* --clobber

  # Runs where the repository variable GPU_RUNNER names a runner with an NVIDIA driver and Rust.
  gpu:
    needs: merge
    if: vars.GPU_RUNNER != '' && github.event_name == 'push'
    runs-on: ${{ vars.GPU_RUNNER }}
    env:
      CUDAKIT_TOOLKIT: none
      CUDAKIT_PREBUILT: ${{ github.workspace }}/bundle
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: bundle
          path: bundle
      - name: Run on the GPU
        run: cargo run --manifest-path "$PACKAGE/Cargo.toml"
