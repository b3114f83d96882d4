name: celgate check
description: Judges Kubernetes manifests against policies, as a cluster's admission would
inputs:
  paths:
    description: The files and folders of manifests, one a line
    required: true
  policies:
    description: The files and folders of policies, one a line
  packs:
    description: Built-in packs, one a line. With no policies either, pod-security/baseline
  args:
    description: More options of `celgate check`, one a line, as in --state=cluster/
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/github-action"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
        PATHS: ${{ inputs.paths }}
        POLICIES: ${{ inputs.policies }}
        PACKS: ${{ inputs.packs }}
        ARGS: ${{ inputs.args }}
