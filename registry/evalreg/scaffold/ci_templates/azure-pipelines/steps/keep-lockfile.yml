# Keeps an environment's lockfile for later stages, which read `lockfile.artifact` for its name.
parameters:
  - name: environment
    type: string
  - name: condition
    type: string
    default: succeeded()

steps:
  # An artifact cannot be replaced, so a rerun of the job needs a name of its own.
  - bash: echo "##vso[task.setvariable variable=artifact;isOutput=true]lockfile-$SYSTEM_JOBID-$SYSTEM_JOBATTEMPT"
    name: lockfile
    displayName: Name the lockfile's artifact
    condition: ${{ parameters.condition }}
  - publish: "__FOLDER__/evaluators.${{ parameters.environment }}.lock.json"
    artifact: $(lockfile.artifact)
    condition: ${{ parameters.condition }}
