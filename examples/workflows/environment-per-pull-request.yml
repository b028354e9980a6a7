# Each pull request gets a copy of the stack, which follows its pushes and goes when it closes. One comment shows the
# outputs, and later that it has gone. The stack file starts like this:
#
#   name: shop-pr-${{ github.event.number }}
#   namespace: shop-pr-${{ github.event.number }}
#   allowDelete: ["Namespace/shop-pr-*", "PersistentVolumeClaim/*"]
#   outputs:
#     url: https://pr-${{ github.event.number }}.shop.example.com
name: Environment
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions:
  contents: read
  pull-requests: write

concurrency: environment-${{ github.event.number }}

jobs:
  environment:
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/stowage@v1
        with:
          command: ${{ github.event.action == 'closed' && 'destroy' || 'apply' }}
          kubeconfig: ${{ secrets.KUBECONFIG }}
