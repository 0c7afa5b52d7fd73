# Checks each night that every pin still holds its content.
name: evalreg verify

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: evalreg-verify

env:
  EVALREG_SOURCE: ${{ vars.EVALREG_SOURCE }}
  AZURE_TOKEN_CREDENTIALS: AzureCliCredential

defaults:
  run:
    shell: bash
    working-directory: "__FOLDER__"

jobs:
  verify:
    name: Verify ${{ matrix.project }}
    if: github.ref == 'refs/heads/__BRANCH__'
    runs-on: ubuntu-latest
    # Its identity only reads both projects, so this environment needs no approval.
    environment: verify
    permissions:
      contents: read
      id-token: write # The OIDC login to Azure.
    strategy:
      fail-fast: false
      matrix:
        project: [staging, prod]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: bash .ci/evalreg/install.sh
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - run: evalreg verify --env "$PROJECT"
        env:
          PROJECT: ${{ matrix.project }}
