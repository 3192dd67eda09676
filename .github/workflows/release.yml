# docs/image.md has the settings that this needs, and a licence question to settle first.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency: release

jobs:
  images:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write # to push to GitHub's own registry
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check that the Action will look for what this pushes
        run: |
          image=$(yq '.inputs.image-repository.default // ""' action.yml)
          : "${image:?give the input image-repository of action.yml a default}"
          version=$(PYTHONPATH=harness python3 -c 'import linkdet; print(linkdet.__version__)')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "The sources are of version $version"; exit 1; }
          echo "IMAGE=$image" >> "$GITHUB_ENV"
      - name: Build the images and try them
        run: |
          for target in slim cross full; do scripts/build-image "$target"; done
          docker run --rm --network none linkdet:slim run --linker ld --only 'c-*'
          docker run --rm --network none linkdet:local run --linker ld --only 'cuda-*'
      - name: Push them
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_TOKEN"
          for version in "$GITHUB_REF_NAME" "${GITHUB_REF_NAME%%.*}"; do
            for built in slim cross local; do
              name=$IMAGE:$version-$built
              docker tag "linkdet:$built" "${name%-local}"
              docker push "${name%-local}"
            done
          done

  major-tag:
    needs: images
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write # to move the tag
    steps:
      - name: Point the major tag, such as v1, at this release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          major=${GITHUB_REF_NAME%%.*}
          refs=repos/$GITHUB_REPOSITORY/git/refs
          gh api --method PATCH "$refs/tags/$major" --field force=true --raw-field "sha=$GITHUB_SHA" ||
            gh api "$refs" --raw-field "ref=refs/tags/$major" --raw-field "sha=$GITHUB_SHA"
