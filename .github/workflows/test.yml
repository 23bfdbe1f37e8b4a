name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 50
    # The lab cluster and Wine need root on Debian, and a /var/tmp that is no overlay.
    container:
      image: node:24-bookworm
      options: --privileged --cgroupns=host
      volumes:
        - scratch:/var/tmp
        - containers:/var/lib/containers
    env:
      ARGO_CRDS_DIR: /var/tmp/crds
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: mamba-org/setup-micromamba@v2.0.5
      - uses: actions/setup-go@v5.5.0
        with:
          go-version-file: platform/linux/go/go.mod
          cache-dependency-path: platform/linux/go/go.sum
      - name: Fetch Argo's CRDs
        run: |
          git clone -q --depth 1 --branch v4.1.2 https://github.com/argoproj/argo-workflows /var/tmp/argo
          mkdir -p "$ARGO_CRDS_DIR/minimal" "$ARGO_CRDS_DIR/full"
          cp /var/tmp/argo/manifests/base/crds/minimal/argoproj.io_*.yaml "$ARGO_CRDS_DIR/minimal"
          cp /var/tmp/argo/manifests/base/crds/full/argoproj.io_workflowtaskresults.yaml "$ARGO_CRDS_DIR/full"
      # The tests then have the kubectl that is released, in place of the lab's.
      - run: npm run image -- --offline
      - run: npm test

  cross-build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: actions/setup-go@v5.5.0
        with:
          go-version-file: platform/linux/go/go.mod
          cache-dependency-path: platform/linux/go/go.sum
      - run: sudo apt-get update -q && sudo apt-get install -qy gcc-mingw-w64-x86-64-win32
      - run: npm run build:windows -- --tests --tools
      - uses: actions/upload-artifact@v4.6.2
        with:
          name: windows
          path: |
            dist/windows-x64
            build/windows
          if-no-files-found: error

  windows:
    needs: cross-build
    strategy:
      fail-fast: false
      matrix:
        year: [2022, 2025]
    runs-on: windows-${{ matrix.year }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: actions/setup-node@v4.4.0
        with:
          node-version: 24.21.0
      - uses: actions/download-artifact@v4.3.0
        with:
          name: windows
      - run: npm ci --ignore-scripts
      - name: Build the image, and let containers reach the tests' servers
        env:
          YEAR: ${{ matrix.year }}
        run: |
          docker build -f Dockerfile.windows --build-arg "WINDOWS_VERSION=ltsc$YEAR" -t argoexec .
          netsh advfirewall firewall add rule name=containers dir=in action=allow remoteip=172.16.0.0/12
      - run: npx vitest run --project windows --reporter verbose
        env:
          ARGOEXEC_WINDOWS_IMAGE: argoexec
          ARGOEXEC_WINDOWS_STEP_IMAGE: mcr.microsoft.com/windows/nanoserver:ltsc${{ matrix.year }}
      - name: Run a step on Nano Server
        run: |
          echo 'script: { command: [cmd], source: "@echo hello" }' |
            docker run --rm -i argoexec run - | tee result.json
          grep '"result": "hello"' result.json
