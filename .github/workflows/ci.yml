name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The tests reproduce bugs in Debian 12's builds of lld, mold and gold. They also make network
    # namespaces, and need an engine that shares their files and their loopback.
    container:
      image: python:3.11-bookworm
      options: --privileged
      volumes: [/var/lib/docker]
    env:
      DOCKER_HOST: unix:///run/own-docker.sock
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install -y --no-install-recommends docker.io
      - run: setsid --fork dockerd --host "$DOCKER_HOST" > /var/log/dockerd.log 2>&1
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      - run: .ci/run

  # The Action on a real runner, which act only imitates.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      checks: write # to post the check run
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # actionlint does not know the `$/` form that zizmor asks for.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          linker: ld.bfd
          only: |
            c-*
            cuda-*
            opencl-*
