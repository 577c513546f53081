# Fuzzes Triton every night. Copy it to .github/workflows/, and see README.md beside it.
name: tridiff nightly

on:
  schedule:
    - cron: "17 22 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night starts from the results of the one before.
concurrency: tridiff-nightly

env:
  # What pip installs: tridiff, and the Triton to test.
  TRIDIFF: ${{ vars.TRIDIFF_REQUIREMENT }}
  TRITON: triton

defaults:
  run:
    shell: bash

jobs:
  fuzz:
    runs-on: [self-hosted, linux]
    timeout-minutes: 480
    strategy:
      fail-fast: false
      matrix:
        # One for each machine, from 1 up.
        shard: [1, 2]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "${TRIDIFF:?set the variable TRIDIFF_REQUIREMENT}" "$TRITON" 'numpy<2.4'
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: results
          key: tridiff-results-${{ github.run_id }}
          restore-keys: tridiff-results-
      - name: Restore the corpus
        uses: actions/cache/restore@v4
        with:
          path: tridiff-corpus
          key: tridiff-corpus-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: tridiff-corpus-${{ matrix.shard }}-
      - name: Fuzz
        id: fuzz
        env:
          SHARDS: ${{ strategy.job-total }}
        # Findings, which are status 1, fail the report and not this job.
        run: |
          config=()
          [[ ! -e tridiff.toml ]] || config=(--config tridiff.toml)
          tridiff fuzz "${config[@]}" --guided --time 6h --backend cuda --backend interpreter \
            --seed "$GITHUB_RUN_ID" --shard "$SHARD/$SHARDS" --out results --corpus tridiff-corpus || test $? = 1
      - name: Keep the corpus
        if: always() && steps.fuzz.outcome != 'skipped'
        uses: actions/cache/save@v4
        with:
          path: tridiff-corpus
          key: tridiff-corpus-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Hand on the results
        if: always() && steps.fuzz.outcome != 'skipped'
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: |
            results
            !results/report
          overwrite: true
          retention-days: 3

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install
        run: |
          python3 -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "${TRIDIFF:?set the variable TRIDIFF_REQUIREMENT}"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
      - name: Restore the history
        uses: actions/cache/restore@v4
        with:
          path: results
          key: tridiff-results-${{ github.run_id }}
          restore-keys: tridiff-results-
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - name: Merge
        run: |
          mapfile -t shards < <(find shards -name results.db -printf '%h\n')
          tridiff merge "${shards[@]}" --out results || echo "MERGED=$?" >>"$GITHUB_ENV"
      - name: Keep the history
        uses: actions/cache/save@v4
        with:
          path: results
          key: tridiff-results-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report
        env:
          FUZZING: ${{ needs.fuzz.result }}
        run: |
          status=${MERGED-0}
          tridiff report results --check || status=$?
          if [[ $FUZZING != success ]]; then
            printf '**A shard could not test, so this may be from an earlier night.**\n\n' >>"$GITHUB_STEP_SUMMARY"
          fi
          cat results/report/summary.md >>"$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          # Unpack it as `results`, which is what the report's commands name.
          name: results
          path: results
          overwrite: true
