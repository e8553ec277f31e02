# Runs the tests on Linux and macOS.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # Ubuntu's bubblewrap is too old for overlays. As root on Debian, the tests install what they need.
    container:
      image: rust:1.95-bookworm
      # The sandbox makes namespaces and mounts, and the tests wait for orphans to be reaped.
      options: --privileged --init
      # An overlay cannot keep its changes on the container's own overlay.
      volumes: [/tmp, /var/tmp]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the linters
        run: rustup component add clippy rustfmt
      - name: Let root use the runner's checkout
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - name: Let ordinary users make namespaces
        run: echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - name: Run every step
        run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    env:
      CARGO_INCREMENTAL: 0
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install Rust
        run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Install the system's packages
        run: brew install ripgrep tmux
      # The Linux job lints for macOS. `parity` is for Linux only, and `vscode` needs a `chromium` on PATH.
      - name: Run the tests
        run: cargo xtask test unit e2e conformance campaign terminal
