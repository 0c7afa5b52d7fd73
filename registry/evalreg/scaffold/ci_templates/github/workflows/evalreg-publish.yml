# Publishes to staging on a merge, runs the gate, and after an approval promotes to prod.
# evalreg.toml needs [environments.staging] and [environments.prod], and the repository needs
# environments of the same names, each with the variables AZURE_CLIENT_ID and AZURE_TENANT_ID.
name: evalreg publish

# No path filter: only the branch's tip publishes, so every new tip must get a run.
on:
  push:
    branches: ["__BRANCH__"]
  workflow_dispatch:

permissions: {}

env:
  EVALREG_SOURCE: ${{ vars.EVALREG_SOURCE }}
  AZURE_TOKEN_CREDENTIALS: AzureCliCredential

defaults:
  run:
    shell: bash
    working-directory: "__FOLDER__"

jobs:
  publish:
    name: Publish to staging and run the gate
    if: github.ref == 'refs/heads/__BRANCH__'
    runs-on: ubuntu-latest
    environment: staging
    concurrency:
      group: evalreg-staging
      cancel-in-progress: false
    permissions:
      contents: read
      id-token: write # The OIDC login to Azure.
    outputs:
      tip: ${{ steps.publish.outputs.tip }}
    steps:
      - uses: actions/checkout@v6
        with:
          # `--if-tip` asks the remote where the branch is now. The token can only read.
          persist-credentials: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: bash .ci/evalreg/install.sh
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - id: publish
        run: evalreg publish --env staging --if-tip origin/__BRANCH__
      - if: ${{ !cancelled() && steps.publish.outputs.tip == 'true' }}
        uses: actions/upload-artifact@v7
        with:
          name: lockfile-staging
          path: "__FOLDER__/evaluators.staging.lock.json"
          if-no-files-found: error
          overwrite: true
      - name: Run the gate suite
        if: steps.publish.outputs.tip == 'true'
        run: evalreg run __SUITE__ --env staging

  write-back-staging:
    name: Propose staging's lockfile
    needs: publish
    if: ${{ !cancelled() && needs.publish.outputs.tip == 'true' }}
    permissions:
      contents: write # The lockfile's branch.
      pull-requests: write # Its pull request.
    uses: ./.github/workflows/evalreg-write-back.yml
    with:
      environment: staging
    secrets:
      EVALREG_APP_PRIVATE_KEY: ${{ secrets.EVALREG_APP_PRIVATE_KEY }}

  promote:
    name: Promote to prod
    needs: publish
    if: needs.publish.outputs.tip == 'true'
    runs-on: ubuntu-latest
    # Give this environment required reviewers: that is the approval.
    environment: prod
    concurrency:
      group: evalreg-prod
      cancel-in-progress: false
    permissions:
      contents: read
      id-token: write # The OIDC login to Azure.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: bash .ci/evalreg/install.sh
      - name: Take the lockfile that passed the gate
        uses: actions/download-artifact@v8
        with:
          name: lockfile-staging
          path: "__FOLDER__"
      - uses: azure/login@v3
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - run: evalreg promote --from staging --env prod
      - uses: actions/upload-artifact@v7
        with:
          name: lockfile-prod
          path: "__FOLDER__/evaluators.prod.lock.json"
          if-no-files-found: error
          overwrite: true

  write-back-prod:
    name: Propose prod's lockfile
    needs: promote
    permissions:
      contents: write # The lockfile's branch.
      pull-requests: write # Its pull request.
    uses: ./.github/workflows/evalreg-write-back.yml
    with:
      environment: prod
    secrets:
      EVALREG_APP_PRIVATE_KEY: ${{ secrets.EVALREG_APP_PRIVATE_KEY }}
