# Shows a change in Argo that breaks the executor, before users upgrade to it. See docs/compatibility.md.
name: argo

on:
  schedule:
    - cron: '17 4 * * 1'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      release: ${{ steps.find.outputs.release }}
    steps:
      # By number, since a patch of an older line may have been published last.
      - id: find
        run: |
          release=$(git ls-remote --tags --refs https://github.com/argoproj/argo-workflows 'v*' |
            grep -oE 'v[0-9]+\.[0-9]+\.[0-9]+$' | sort -V | tail -n 1)
          test -n "$release"
          echo "release=$release" >> "$GITHUB_OUTPUT"

  test:
    needs: newest
    strategy:
      fail-fast: false
      matrix:
        argo: ['${{ needs.newest.outputs.release }}', latest]
    uses: ./.github/workflows/test.yml
    with:
      argo: ${{ matrix.argo }}
      tests: test/cluster test/unit/stores/known-fields.test.ts
