# Offers an environment's new lockfile as a pull request. It holds no Azure credentials.
# A pull request opened with GITHUB_TOKEN starts no checks. To have them, install a GitHub App, and
# set the variable EVALREG_APP_ID and the secret EVALREG_APP_PRIVATE_KEY.
name: evalreg write-back

on:
  workflow_call:
    inputs:
      environment:
        type: string
        required: true
    secrets:
      EVALREG_APP_PRIVATE_KEY:
        required: false

permissions: {}

defaults:
  run:
    shell: bash
    working-directory: "__FOLDER__"

jobs:
  propose:
    name: Open or update the pull request
    runs-on: ubuntu-latest
    permissions:
      contents: write # The lockfile's branch.
      pull-requests: write # Its pull request.
    steps:
      - id: app
        if: vars.EVALREG_APP_ID != ''
        uses: actions/create-github-app-token@v3
        with:
          app-id: ${{ vars.EVALREG_APP_ID }}
          private-key: ${{ secrets.EVALREG_APP_PRIVATE_KEY }}
          permission-contents: write
          permission-pull-requests: write
      - uses: actions/checkout@v6
        with:
          token: ${{ steps.app.outputs.token || github.token }}
          persist-credentials: true
      - uses: actions/download-artifact@v8
        with:
          name: lockfile-${{ inputs.environment }}
          path: "__FOLDER__"
      - run: bash .ci/evalreg/propose-lockfile.sh "$LOCKFILE" __BRANCH__
        env:
          LOCKFILE: evaluators.${{ inputs.environment }}.lock.json
          GH_TOKEN: ${{ steps.app.outputs.token || github.token }}
