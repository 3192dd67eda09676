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
      - name: Let root use the checkout, which belongs to the runner's user
        run: git config --system --add safe.directory '*'
      # On cgroup v2, only a group without processes can hand memory and process limits down.
      - name: Start an engine
        shell: bash
        run: |
          cd /sys/fs/cgroup
          if [ -f cgroup.controllers ]; then
            mkdir job
            mapfile -t processes < cgroup.procs
            for process in "${processes[@]}"; do echo "$process" > job/cgroup.procs || true; done
            read -ra controllers < cgroup.controllers
            echo "${controllers[@]/#/+}" > cgroup.subtree_control
          fi
          cd /
          setsid --fork dockerd --host "$DOCKER_HOST" > /var/log/dockerd.log 2>&1
          timeout 60 sh -c 'until docker info; do sleep 1; done' || { cat /var/log/dockerd.log; exit 1; }
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
      - run: .ci/run

  # The Action on real runners, which act only imitates, with a linker that each has built.
  action:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-26.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    permissions:
      contents: read
      checks: write # to post the check run
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: cmake -S tests/github/small_linker -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo
      - run: cmake --build build
      # actionlint does not know the `$/` form that zizmor asks for.
      - uses: ./ # zizmor: ignore[self-repository]
        with:
          linker: build/my-ld
          deadline: 15m
          only: |
            c-*
            cuda-*
            opencl-*
