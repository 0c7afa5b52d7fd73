steps:
  - task: UsePythonVersion@0
    inputs:
      versionSpec: "3.12"
  - bash: bash .ci/evalreg/install.sh
    displayName: Install evalreg
    workingDirectory: "__FOLDER__"
