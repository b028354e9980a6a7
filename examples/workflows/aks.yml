# The kubeconfig calls `kubelogin`. The action has no such command, and trades the job's OIDC token itself.
name: Deploy to AKS
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  id-token: write
  pull-requests: write

concurrency: deploy-${{ github.ref }}

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: azure/login@v2
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      # The action's container cannot see ~/.kube.
      - run: az aks get-credentials --resource-group shop --name production --file "$RUNNER_TEMP/kubeconfig"
      - uses: OWNER/stowage@v1
        with:
          command: ${{ github.event_name == 'pull_request' && 'preview' || 'apply' }}
          kubeconfig: ${{ runner.temp }}/kubeconfig
        # azure/login does not export these.
        env:
          AZURE_CLIENT_ID: ${{ vars.AZURE_CLIENT_ID }}
          AZURE_TENANT_ID: ${{ vars.AZURE_TENANT_ID }}
