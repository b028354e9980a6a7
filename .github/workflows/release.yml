# The tagged commit is the chosen one plus a pin: its action.yml names the image by digest, and setup/VERSION names the
# archives. It is on no branch, so main keeps building the Dockerfile.
name: release

on:
  workflow_dispatch:
    inputs:
      version:
        description: The tag to create, such as v1.2.3
        required: true

permissions:
  contents: read

concurrency: release

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    env:
      VERSION: ${{ inputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: The version is well formed and new
        id: names
        run: |
          if [[ ! $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ || -n $(git tag --list "$VERSION") ]]; then
            echo "::error::The version must look like v1.2.3, and must not be a tag yet."
            exit 1
          fi
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - run: make dist

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: VERSION=${{ inputs.version }}
          tags: ${{ steps.names.outputs.image }}:${{ inputs.version }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true
      - name: A runner can pull the image, and it is under 40 MB
        env:
          IMAGE: ${{ steps.names.outputs.image }}@${{ steps.image.outputs.digest }}
        run: |
          # Runners pull an action's image with no login, so the package must be public.
          DOCKER_CONFIG=$(mktemp -d) docker pull "$IMAGE"
          test "$(docker save "$IMAGE" | gzip | wc -c)" -lt 40000000

      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/checksums.txt
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ steps.names.outputs.image }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true

      - name: Tag and publish
        env:
          IMAGE: ${{ steps.names.outputs.image }}@${{ steps.image.outputs.digest }}
          GH_TOKEN: ${{ github.token }}
        run: |
          scripts/pin-image "$IMAGE" action.yml
          echo "$VERSION" >setup/VERSION
          git add action.yml setup/VERSION
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Release $VERSION"
          git push origin "HEAD:refs/tags/$VERSION"
          gh release create "$VERSION" --verify-tag --generate-notes dist/*
          # The major tag moves last, when all that it points to can be downloaded.
          git push --force origin "HEAD:refs/tags/${VERSION%%.*}"
