# Builds and smoke-tests every platform. For a tag, it also drafts a release that holds the files.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container, not the runner, decides the oldest glibc that the library runs on.
          - { platform: linux-x64, runner: ubuntu-24.04, container: quay.io/pypa/manylinux_2_28_x86_64 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, container: quay.io/pypa/manylinux_2_28_aarch64 }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64, runner: windows-2025 }
          - { platform: win32-arm64, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v4
      - name: Use the container's Python, and install rustup
        if: runner.os == 'Linux'
        run: |
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          printf '%s\n' /opt/python/cp313-cp313/bin "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/setup-python@v5
        if: runner.os != 'Linux'
        with: { python-version: "3.13" }
      - uses: actions/setup-node@v4
        with: { node-version: "22" }
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - run: make wheel meaning-wheel npm PYTHON=python
      - name: Load the library from Python and from Node
        run: |
          python -m pip install dist/*.whl
          python -c "import sqlite3; sqlite3.connect('smoke.db').executescript(open('examples/data/flood.sql').read())"
          python -m sqlite_tidy clean smoke.db --apply | grep 'Purged 30 rows'
          python -m sqlite_tidy undo smoke.db
          node examples/hosts/with_node_sqlite.mjs smoke.db | grep '31 Disk almost full'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            dist/*.whl
            bindings/node/lib

  package:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - name: Pack each library, the sdist, and one npm package for all platforms
        run: |
          for folder in bindings/node/lib/*; do
            tar -czf "dist/tidy0-$(basename "$folder").tar.gz" -C "$folder" .
          done
          # Packing would otherwise replace the tested library with one built here.
          npm pkg delete scripts.prepare
          make sdist npm
      - uses: actions/upload-artifact@v4
        with: { name: release, path: dist }
      - if: github.ref_type == 'tag'
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
