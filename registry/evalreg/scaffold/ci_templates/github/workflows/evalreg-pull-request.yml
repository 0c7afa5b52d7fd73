# Checks a pull request. It holds no credentials, so it is safe for forks.
name: evalreg pull request

on: pull_request

permissions: {}

concurrency:
  group: evalreg-pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  EVALREG_SOURCE: ${{ vars.EVALREG_SOURCE }}

defaults:
  run:
    shell: bash
    working-directory: "__FOLDER__"

jobs:
  check:
    name: Validate, test and plan
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          # The plan reads the base branch and its history, which a shallow clone lacks.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: bash .ci/evalreg/install.sh
      - run: evalreg validate
      - run: evalreg plan --against "origin/$BASE"
        env:
          BASE: ${{ github.base_ref }}
      - run: evalreg test
