name: Set up Stowage
description: >-
  Puts the Stowage CLI on PATH, for a cluster that a container cannot reach or log in to. In a workflow,
  `stowage preview` and `stowage apply` comment and set outputs as the action does.
inputs:
  version:
    description: The release to install, such as v1.2.3. The default is the one that this action belongs to.
  download-url:
    description: A mirror that serves each release's files under a folder named after its version.
outputs:
  path:
    description: Where the CLI is.
    value: ${{ steps.install.outputs.path }}
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/install"'
      env:
        VERSION: ${{ inputs.version }}
        DOWNLOAD_URL: ${{ inputs.download-url || format('{0}/{1}/releases/download', github.server_url, github.action_repository) }}
