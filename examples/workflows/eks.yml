# The kubeconfig calls `aws eks get-token`. The action has no aws command, and mints that token itself.
name: Deploy to EKS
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
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: eu-west-1
      # The action's container cannot see ~/.kube.
      - run: aws eks update-kubeconfig --name production --kubeconfig "$RUNNER_TEMP/kubeconfig"
      - uses: OWNER/stowage@v1
        with:
          command: ${{ github.event_name == 'pull_request' && 'preview' || 'apply' }}
          kubeconfig: ${{ runner.temp }}/kubeconfig
