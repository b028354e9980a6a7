# get-gke-credentials writes a kubeconfig into the workspace and sets KUBECONFIG, which the action follows.
# Its token is not renewed. A kubeconfig from gcloud, which calls gke-gcloud-auth-plugin, works too, and is renewed.
name: Deploy to GKE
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
      - uses: google-github-actions/auth@v3
        with:
          workload_identity_provider: ${{ vars.GOOGLE_IDENTITY_PROVIDER }}
          service_account: ${{ vars.GOOGLE_SERVICE_ACCOUNT }}
      - uses: google-github-actions/get-gke-credentials@v3
        with:
          cluster_name: production
          location: europe-west1
      - uses: OWNER/stowage@v1
        with:
          command: ${{ github.event_name == 'pull_request' && 'preview' || 'apply' }}
