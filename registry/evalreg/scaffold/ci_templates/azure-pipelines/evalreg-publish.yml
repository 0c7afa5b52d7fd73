# Publishes to staging on a merge, runs the gate, and after an approval promotes to prod.
# evalreg.toml needs [environments.staging] and [environments.prod]. The project needs
# workload-identity service connections, and environments with an exclusive lock, that are called
# evalreg-staging and evalreg-prod. The approval is a check on the environment evalreg-prod.

# No path filter: only the branch's tip publishes, so every new tip must get a run.
trigger:
  - "__BRANCH__"
pr: none

pool:
  vmImage: ubuntu-latest

variables:
  AZURE_TOKEN_CREDENTIALS: AzureCliCredential

stages:
  - stage: staging
    condition: eq(variables['Build.SourceBranch'], 'refs/heads/__BRANCH__')
    lockBehavior: sequential
    jobs:
      - deployment: publish
        displayName: Publish to staging and run the gate
        environment: evalreg-staging
        strategy:
          runOnce:
            deploy:
              steps:
                - download: none
                - checkout: self
                  # `--if-tip` asks the remote where the branch is now.
                  persistCredentials: "true"
                  fetchDepth: "0"
                - template: steps/install.yml
                - task: AzureCLI@2
                  name: release
                  displayName: Publish
                  inputs:
                    azureSubscription: evalreg-staging
                    scriptType: bash
                    scriptLocation: inlineScript
                    workingDirectory: "__FOLDER__"
                    inlineScript: evalreg publish --env staging --if-tip origin/__BRANCH__
                - template: steps/keep-lockfile.yml
                  parameters:
                    environment: staging
                    condition: and(succeededOrFailed(), eq(variables['release.tip'], 'true'))
                - task: AzureCLI@2
                  displayName: Run the gate suite
                  condition: and(succeeded(), eq(variables['release.tip'], 'true'))
                  inputs:
                    azureSubscription: evalreg-staging
                    scriptType: bash
                    scriptLocation: inlineScript
                    workingDirectory: "__FOLDER__"
                    inlineScript: evalreg run __SUITE__ --env staging

  - stage: write_back_staging
    dependsOn: staging
    condition: and(not(canceled()), eq(dependencies.staging.outputs['publish.publish.release.tip'], 'true'))
    jobs:
      - job: propose
        variables:
          artifact: $[ stageDependencies.staging.publish.outputs['publish.lockfile.artifact'] ]
        steps:
          - template: steps/write-back.yml
            parameters:
              environment: staging

  - stage: prod
    dependsOn: staging
    condition: and(succeeded(), eq(dependencies.staging.outputs['publish.publish.release.tip'], 'true'))
    lockBehavior: sequential
    jobs:
      - deployment: promote
        displayName: Promote to prod
        environment: evalreg-prod
        variables:
          artifact: $[ stageDependencies.staging.publish.outputs['publish.lockfile.artifact'] ]
        strategy:
          runOnce:
            deploy:
              steps:
                - download: none
                - checkout: self
                - template: steps/install.yml
                - task: DownloadPipelineArtifact@2
                  displayName: Take the lockfile that passed the gate
                  inputs:
                    artifactName: $(artifact)
                    targetPath: "$(Build.SourcesDirectory)/__FOLDER__"
                - task: AzureCLI@2
                  displayName: Promote
                  inputs:
                    azureSubscription: evalreg-prod
                    scriptType: bash
                    scriptLocation: inlineScript
                    workingDirectory: "__FOLDER__"
                    inlineScript: evalreg promote --from staging --env prod
                - template: steps/keep-lockfile.yml
                  parameters:
                    environment: prod

  - stage: write_back_prod
    dependsOn: prod
    jobs:
      - job: propose
        variables:
          artifact: $[ stageDependencies.prod.promote.outputs['promote.lockfile.artifact'] ]
        steps:
          - template: steps/write-back.yml
            parameters:
              environment: prod
