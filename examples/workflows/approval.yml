# Applies only what a person has seen. Give the environment "production" required reviewers: they read the preview in
# the first job's summary. If the apply would do anything else, it stops before it writes.
name: Deploy with approval
on:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

concurrency: deploy

jobs:
  preview:
    runs-on: ubuntu-latest
    outputs:
      changed: ${{ steps.stowage.outputs.changed }}
    steps:
      - uses: actions/checkout@v5
      - id: stowage
        uses: OWNER/stowage@v1
        with:
          command: preview
          kubeconfig: ${{ secrets.KUBECONFIG }}
          result-file: ${{ runner.temp }}/plan.json
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: ${{ runner.temp }}/plan.json
          overwrite: true

  apply:
    needs: preview
    if: needs.preview.outputs.changed == 'true'
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: plan
          path: ${{ runner.temp }}
      - uses: OWNER/stowage@v1
        with:
          command: apply
          kubeconfig: ${{ secrets.KUBECONFIG }}
          plan: ${{ runner.temp }}/plan.json
