# Offers an environment's new lockfile as a pull request. It holds no Azure credentials.
# The job's variable `artifact` names the artifact with that lockfile.
# The build service needs Contribute, Create branch and Contribute to pull requests.
parameters:
  - name: environment
    type: string

steps:
  - checkout: self
    persistCredentials: "true"
  - task: DownloadPipelineArtifact@2
    inputs:
      artifactName: $(artifact)
      targetPath: "$(Build.SourcesDirectory)/__FOLDER__"
  - bash: bash .ci/evalreg/propose-lockfile.sh "$LOCKFILE" __BRANCH__
    displayName: Open or update the pull request
    workingDirectory: "__FOLDER__"
    env:
      LOCKFILE: evaluators.${{ parameters.environment }}.lock.json
      AZURE_DEVOPS_EXT_PAT: $(System.AccessToken)
