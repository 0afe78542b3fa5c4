name: Upload the fuzzers
# A pull request is blamed for a crash unless this build has it too.
on:
  push:
    branches: [main]
permissions:
  actions: read
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [address, undefined]
    steps:
      # ClusterFuzzLite reads the base image from here before it clones.
      - uses: actions/checkout@v4
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: c++
          sanitizer: ${{ matrix.sanitizer }}
          github-token: ${{ secrets.GITHUB_TOKEN }}
          upload-build: true
