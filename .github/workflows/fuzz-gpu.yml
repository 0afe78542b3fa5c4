name: Fuzz on a GPU
# Never on a pull request, which would run a stranger's code on the runner.
on:
  schedule:
    - cron: '17 2 * * *'
  workflow_dispatch:
permissions:
  contents: read
concurrency: gpu
jobs:
  fuzz:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: ./dev build >>"$GITHUB_PATH"
      - name: Try the device
        run: opdrift selftest --backends=cpu,cuda
      - name: Fuzz
        if: ${{ !cancelled() }}
        run: opdrift fuzz --backends=cpu,cuda --time 3600 --corpus corpus --junit junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: campaign
          include-hidden-files: true
          path: |
            junit.xml
            opdrift-out
            opdrift-out-selftest
