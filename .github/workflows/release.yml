# Builds the packages for each platform. A version tag also puts them in a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      # `cargo xtask dist` takes glibc 2.28 from conda-forge, and fails if the server needs a newer one.
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Linux'
        with:
          init-shell: none
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal && rustup default stable
      - name: Build the packages
        run: cargo xtask dist
      - name: Unpack the server archive
        run: |
          mkdir "$RUNNER_TEMP/prefix"
          tar -xzf target/dist/countersign-*-*-*.tar.gz -C "$RUNNER_TEMP/prefix" --strip-components 1
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$("$RUNNER_TEMP/prefix/bin/countersign" --version)" = "countersign ${GITHUB_REF_NAME#v}"
      - name: Play the demo turn
        run: cargo xtask try --server "$RUNNER_TEMP/prefix/bin/countersign"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/countersign-*
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      # Every platform makes the same Neovim archive, so one of them is kept.
      - uses: actions/download-artifact@v5
        with:
          path: built
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir dist
          for platform in built/*; do cp "$platform"/* dist/; done
          cd dist
          sha256sum countersign-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Countersign $GITHUB_REF_NAME" \
            --notes 'These builds are unsigned. docs/install.md says how to verify and install them.' ./*
