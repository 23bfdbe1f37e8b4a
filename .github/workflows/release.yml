name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  build:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # On Debian, whose packages make the images' base.
    container:
      image: node:24-bookworm
      options: --privileged
      volumes:
        - containers:/var/lib/containers
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: actions/setup-go@v5.5.0
        with:
          go-version-file: platform/linux/go/go.mod
          cache: false
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - name: Build the binaries and the Linux images, from Debian's latest fixes
        run: |
          git config --global safe.directory "$GITHUB_WORKSPACE"
          apt-get update -q && apt-get upgrade -qy
          npm run release -- --offline
      - uses: actions/upload-artifact@v4.6.2
        with:
          name: release
          path: |
            dist/release
            dist/windows-x64
          if-no-files-found: error

  # The arm64 program and its shim are cross-built. This tests those very files on their processor.
  test-arm64:
    needs: build
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    container:
      image: node:24-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: actions/download-artifact@v4.3.0
        with:
          name: release
          path: dist
      - run: |
          install -D dist/release/argoexec-linux-arm64 dist/linux-arm64/argoexec
          npm ci --ignore-scripts
          npx vitest run --project process --project soak --reporter verbose

  windows-images:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: actions/download-artifact@v4.3.0
        with:
          name: release
          path: dist
      - uses: docker/setup-buildx-action@v3.10.0
      - run: |
          SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) && export SOURCE_DATE_EPOCH
          for version in ltsc2022 ltsc2025; do
            docker buildx build --platform windows/amd64 -f Dockerfile.windows \
              --build-arg "WINDOWS_VERSION=$version" --provenance=false \
              --output "type=oci,rewrite-timestamp=true,dest=image-windows-$version.tar" .
          done
      - uses: actions/upload-artifact@v4.6.2
        with:
          name: windows-images
          path: image-windows-*.tar
          if-no-files-found: error

  publish:
    needs: [test-arm64, windows-images]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    container:
      image: node:24-bookworm
      options: --privileged
    defaults:
      run:
        shell: bash -leo pipefail {0}
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: mamba-org/setup-micromamba@v2.0.5
        with:
          environment-name: release
          create-args: syft=1.44.0 cosign=3.0.4 gh
      - uses: actions/download-artifact@v4.3.0
        with:
          name: release
          path: dist
      - uses: actions/download-artifact@v4.3.0
        with:
          name: windows-images
          path: dist/release
      - name: Rehearse on a local registry, and check the images' sizes and SBOMs
        env:
          ARGOEXEC_RELEASE_DIR: dist/release
        run: npm test -- test/process/scripts/release.test.ts
      - name: Push and sign the manifest lists
        id: push
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          repository=ghcr.io/${GITHUB_REPOSITORY,,}
          cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          npm run --silent release:push -- "$repository" >lists
          xargs cosign sign --yes --recursive <lists
          {
            echo "repository=$repository"
            echo "root=$(sed -n '1s/.*@//p' lists)"
            echo "nonroot=$(sed -n '2s/.*@//p' lists)"
          } >>"$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v2.4.0
        with:
          subject-name: ${{ steps.push.outputs.repository }}
          subject-digest: ${{ steps.push.outputs.root }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v2.4.0
        with:
          subject-name: ${{ steps.push.outputs.repository }}
          subject-digest: ${{ steps.push.outputs.nonroot }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v2.4.0
        with:
          subject-checksums: dist/release/SHA256SUMS
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes --notes-file lists dist/release/*
