name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      argo:
        description: The tag of Argo's images to test under. The default is the newest that is supported
        type: string
      tests:
        description: Only these files or folders, and no job for Windows
        type: string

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
      ARGO_VERSION: ${{ inputs.argo || 'v4.1.2' }}
      ARGO_CRDS_DIR: /var/tmp/crds
      ARGO_CONTROLLER_BIN: /var/tmp/workflow-controller
      UPSTREAM_ARGOEXEC_BIN: /var/tmp/argoexec
      # What this job lacks on purpose. Any other skip fails it.
      ARGOEXEC_EXPECTED_SKIPS: "set ARGO_V3_CONTROLLER_BIN|ARGO_EXAMPLES_DIR|use npm run lab --|set ARGOEXEC_(RELEASE_DIR|ARM64_ARCHIVE)|Hadoop's jars|no transfers were asked for|needs Windows, with Docker|build:windows -- --tools|the link was not far enough"
    steps:
      - uses: actions/checkout@v4.2.2
      - uses: mamba-org/setup-micromamba@v2.0.5
      - uses: actions/setup-go@v5.5.0
        with:
          go-version-file: platform/linux/go/go.mod
          cache-dependency-path: platform/linux/go/go.sum
      - name: Fetch Argo's CRDs
        shell: bash
        run: |
          git clone -q --depth 1 --branch "${ARGO_VERSION/latest/main}" https://github.com/argoproj/argo-workflows /var/tmp/argo
          mkdir -p "$ARGO_CRDS_DIR/minimal" "$ARGO_CRDS_DIR/full"
          cp /var/tmp/argo/manifests/base/crds/minimal/argoproj.io_*.yaml "$ARGO_CRDS_DIR/minimal"
          cp /var/tmp/argo/manifests/base/crds/full/argoproj.io_workflowtaskresults.yaml "$ARGO_CRDS_DIR/full"
      - name: Take Argo's controller and executor from its images
        shell: bash
        run: |
          for name in workflow-controller argoexec; do
            go run github.com/google/go-containerregistry/cmd/crane@v0.20.6 export "quay.io/argoproj/$name:$ARGO_VERSION" - |
              tar -xO --wildcards "*bin/$name" > "/var/tmp/$name"
            chmod +x "/var/tmp/$name"
            "/var/tmp/$name" version
          done
      # The tests then have the kubectl that is released, in place of the lab's.
      - run: npm run image -- --offline
      - shell: bash
        env:
          TESTS: ${{ inputs.tests }}
        run: |
          read -ra tests <<< "$TESTS"
          npm test -- "${tests[@]}"

  cross-build:
    if: ${{ !inputs.tests }}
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
