# docs/image.md has a licence question to settle before the first release.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency: release

env:
  REGISTRY: ghcr.io

jobs:
  images:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write # to push to GitHub's own registry
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check that the Action will look for this tag
        run: |
          version=$(PYTHONPATH=harness python3 -c 'import linkdet; print(linkdet.__version__)')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "The sources are of version $version"; exit 1; }
      - name: Build the images and try them
        run: |
          for target in slim cross full; do scripts/build-image "$target"; done
          docker run --rm --network none linkdet:slim run --linker ld --only 'c-*'
          docker run --rm --network none linkdet:local run --linker ld --only 'cuda-*'
      - name: Push them under this architecture's tags
        env:
          ARCH: ${{ matrix.arch }}
          TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          for built in slim cross local; do
            name=$REGISTRY/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$built
            docker tag "linkdet:$built" "${name%-local}-$ARCH"
            docker push "${name%-local}-$ARCH"
          done

  publish:
    needs: images
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # to move the tag
      packages: write # to push to GitHub's own registry
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - name: Join the architectures under the tags that jobs pull
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          image=$REGISTRY/${GITHUB_REPOSITORY,,}
          for kind in -slim -cross ""; do
            name=$image:$GITHUB_REF_NAME$kind
            docker buildx imagetools create --tag "$name" --tag "$image:${GITHUB_REF_NAME%%.*}$kind" \
              "$name-amd64" "$name-arm64"
          done
      - name: Point the major tag, such as v1, at this release
        run: |
          major=${GITHUB_REF_NAME%%.*}
          refs=repos/$GITHUB_REPOSITORY/git/refs
          gh api --method PATCH "$refs/tags/$major" --field force=true --raw-field "sha=$GITHUB_SHA" ||
            gh api "$refs" --raw-field "ref=refs/tags/$major" --raw-field "sha=$GITHUB_SHA"
