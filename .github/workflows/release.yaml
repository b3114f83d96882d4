name: Release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
env:
  CELGATE_IMAGE: ghcr.io/${{ github.repository }}
  CELGATE_TAG: ${{ github.ref_name }}
jobs:
  build:
    strategy:
      matrix:
        # An old Ubuntu, since a binary needs the glibc that it was built on or a later one.
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: azure/setup-helm@v4
        if: runner.os == 'Linux'
        with:
          version: v4.2.0
      - run: deploy/release
      # Both Linux builds package the chart, and the release takes one copy.
      - if: runner.arch != 'X64'
        run: rm -f dist/*.tgz dist/*.tgz.sha256
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist/
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: docker login "${CELGATE_IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - run: deploy/publish dist "$CELGATE_IMAGE"
      - run: gh release create "$CELGATE_TAG" --verify-tag --generate-notes dist/*
