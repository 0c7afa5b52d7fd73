# Checks each night that every pin still holds its content.
# The service connection evalreg-verify only needs to read both projects.
trigger: none
pr: none

schedules:
  - cron: "17 3 * * *"
    always: "true"
    branches:
      include:
        - "__BRANCH__"

pool:
  vmImage: ubuntu-latest

variables:
  AZURE_TOKEN_CREDENTIALS: AzureCliCredential

jobs:
  - job: verify
    condition: eq(variables['Build.SourceBranch'], 'refs/heads/__BRANCH__')
    strategy:
      matrix:
        staging:
          PROJECT: staging
        prod:
          PROJECT: prod
    steps:
      - template: steps/install.yml
      - task: AzureCLI@2
        displayName: Verify
        inputs:
          azureSubscription: evalreg-verify
          scriptType: bash
          scriptLocation: inlineScript
          workingDirectory: "__FOLDER__"
          inlineScript: evalreg verify --env "$PROJECT"
