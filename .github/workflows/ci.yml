name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none

      # .ci/run wants root on Debian 12. It is not a container job, since the checks reach ports that
      # the engine publishes on the runner's loopback. mmdebstrap needs the privilege to mount.
      - name: Run every check
        run: |
          docker run --rm --privileged --network host --env CI \
            --volume /var/run/docker.sock:/var/run/docker.sock \
            --volume "$(command -v docker):/usr/local/bin/docker:ro" \
            --volume "$RUNNER_TEMP/bin/micromamba:/usr/local/bin/micromamba:ro" \
            --volume "$PWD:$PWD" --workdir "$PWD" \
            rust:1.95-bookworm bash -euc '
              apt-get update -qq
              apt-get install -y -qq --no-install-recommends python3-venv
              rustup component add clippy rustfmt
              git config --global --add safe.directory "$PWD"
              .ci/run'
