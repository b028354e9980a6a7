# An earlier step sets an output, Stowage deploys with it, and a later step reads Stowage's output.
# `make test-action` runs this under act. In a repository of your own, write OWNER/stowage@v1 in place of ./
name: demo

on: workflow_dispatch

permissions:
  contents: read

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5

      - id: infra
        run: echo "domain=run-$GITHUB_RUN_ID.example" >>"$GITHUB_OUTPUT"

      - id: stowage
        uses: ./
        with:
          command: apply
          file: examples/demo/stowage.yaml
          cluster: canary
          kubeconfig: ${{ secrets.KUBECONFIG }}
          steps: ${{ toJSON(steps) }}

      - name: The address, read back from the cluster, holds the earlier step's domain
        env:
          URL: ${{ steps.stowage.outputs.canary-url }}
        run: |
          echo "Deployed to $URL"
          test "$URL" = "https://canary.run-$GITHUB_RUN_ID.example"
