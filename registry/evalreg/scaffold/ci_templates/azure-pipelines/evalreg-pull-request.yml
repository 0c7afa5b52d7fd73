# Checks a pull request. Authorize no service connection for this pipeline.
# Azure Repos starts it from a build validation policy on the branch, and ignores `pr`.
trigger: none
pr:
  - "__BRANCH__"

pool:
  vmImage: ubuntu-latest

steps:
  - checkout: self
    # The plan reads the base branch and its history, which a shallow clone lacks.
    fetchDepth: "0"
  - template: steps/install.yml
  - bash: evalreg validate
    displayName: Validate
    workingDirectory: "__FOLDER__"
  - bash: |
      set -o pipefail
      trap 'echo "##vso[task.uploadsummary]$PLAN"' EXIT
      evalreg plan --against origin/__BRANCH__ --format markdown | tee "$PLAN"
    displayName: Plan
    workingDirectory: "__FOLDER__"
    env:
      PLAN: $(Agent.TempDirectory)/plan.md
  - bash: evalreg test
    displayName: Test
    workingDirectory: "__FOLDER__"
