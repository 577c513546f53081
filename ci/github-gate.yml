# Decides a pull request that changes the pinned Triton. Copy it to .github/workflows/, and see README.md beside it.
name: tridiff gate

on:
  pull_request:
    paths: [triton-requirements.txt]

permissions:
  contents: read

concurrency:
  group: tridiff-gate-${{ github.ref }}
  cancel-in-progress: true

env:
  TRIDIFF: ${{ vars.TRIDIFF_REQUIREMENT }}
  # The file that pins Triton and NumPy.
  PINS: triton-requirements.txt

defaults:
  run:
    shell: bash

jobs:
  gate:
    # A fork's pins would run a stranger's code on your machine.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The first parent of what is checked out is the target branch.
          fetch-depth: 2
          persist-credentials: false
      - name: Install
        run: |
          git show "HEAD^1:$PINS" >"$RUNNER_TEMP/baseline.txt"
          for name in tridiff baseline candidate; do python3 -m venv --clear "$RUNNER_TEMP/$name"; done
          "$RUNNER_TEMP/tridiff/bin/pip" install "${TRIDIFF:?set the variable TRIDIFF_REQUIREMENT}"
          "$RUNNER_TEMP/baseline/bin/pip" install -r "$RUNNER_TEMP/baseline.txt"
          "$RUNNER_TEMP/candidate/bin/pip" install -r "$PINS"
          echo "$RUNNER_TEMP/tridiff/bin" >>"$GITHUB_PATH"
      - name: Restore the cases of earlier regressions
        uses: actions/cache/restore@v4
        with:
          path: tridiff-regressions
          key: tridiff-regressions-${{ github.run_id }}
          restore-keys: tridiff-regressions-
      - name: Gate
        id: gate
        run: |
          shopt -s nullglob
          status=0
          tridiff gate --baseline "$RUNNER_TEMP/baseline/bin/python" --candidate "$RUNNER_TEMP/candidate/bin/python" \
            --time 30m --out gate tridiff-regressions/*.json || status=$?
          mkdir -p tridiff-regressions
          for found in gate/findings-*/regression/*; do
            cp "$found/case.json" "tridiff-regressions/${found##*/}.json"
          done
          cat gate/verdict.md >>"$GITHUB_STEP_SUMMARY"
          tridiff report gate
          exit "$status"
      - name: Keep the cases of regressions
        if: always() && steps.gate.outcome == 'failure'
        uses: actions/cache/save@v4
        with:
          path: tridiff-regressions
          key: tridiff-regressions-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate
          overwrite: true
