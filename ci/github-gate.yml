# Decides a pull request that changes the pinned Triton. Copy it to .github/workflows/, and see README.md beside it.
name: tridiff gate

# Unlike pull_request, this event runs the repository's own copy of this file, which a fork cannot edit. There is no
# `paths` filter, since a required check that never starts blocks every other pull request.
on: pull_request_target

permissions:
  contents: read

concurrency:
  group: tridiff-gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  TRIDIFF: ${{ vars.TRIDIFF_REQUIREMENT }}
  # The file that pins Triton and NumPy.
  PINS: triton-requirements.txt

defaults:
  run:
    shell: bash

jobs:
  pins:
    runs-on: ubuntu-latest
    outputs:
      changed: ${{ steps.compare.outputs.changed }}
    steps:
      - name: See whether the pull request changes the pins
        id: compare
        env:
          GH_TOKEN: ${{ github.token }}
          BASE: ${{ github.event.pull_request.base.sha }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          start=$(gh api "repos/$GITHUB_REPOSITORY/compare/$BASE...$HEAD" --jq .merge_base_commit.sha)
          before=$(gh api "repos/$GITHUB_REPOSITORY/contents/$PINS?ref=$start" --jq .sha)
          after=$(gh api "repos/$GITHUB_REPOSITORY/contents/$PINS?ref=$HEAD" --jq .sha)
          if [[ $before == "$after" ]]; then changed=no; else changed=yes; fi
          echo "changed=$changed" >>"$GITHUB_OUTPUT"

  test:
    needs: pins
    # A fork's pins would run a stranger's code on your machine.
    if: needs.pins.outputs.changed == 'yes' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: tridiff-base
          persist-credentials: false
      - name: Install
        run: |
          for name in tridiff baseline candidate; do python3 -m venv --clear "$RUNNER_TEMP/$name"; done
          "$RUNNER_TEMP/tridiff/bin/pip" install "${TRIDIFF:?set the variable TRIDIFF_REQUIREMENT}"
          "$RUNNER_TEMP/baseline/bin/pip" install -r "tridiff-base/$PINS"
          "$RUNNER_TEMP/candidate/bin/pip" install -r "$PINS"
          echo "$RUNNER_TEMP/tridiff/bin" >>"$GITHUB_PATH"
      - name: Restore the cases of earlier regressions
        uses: actions/cache/restore@v4
        with:
          path: tridiff-regressions
          key: tridiff-regressions-${{ github.event.pull_request.number }}-${{ github.run_id }}
          restore-keys: tridiff-regressions-${{ github.event.pull_request.number }}-
      - name: Gate
        id: gate
        run: |
          shopt -s nullglob
          status=0 config=()
          [[ ! -e tridiff.toml ]] || config=(--config tridiff.toml)
          tridiff gate --baseline "$RUNNER_TEMP/baseline/bin/python" --candidate "$RUNNER_TEMP/candidate/bin/python" \
            "${config[@]}" --time 30m --out gate tridiff-regressions/*.json || status=$?
          mkdir -p tridiff-regressions
          for found in gate/findings-*/regression/*; do
            # A captured kernel holds your source, and stays out of GitHub's cache.
            grep -q '"source"' "$found/case.json" || cp "$found/case.json" "tridiff-regressions/${found##*/}.json"
          done
          cat gate/verdict.md >>"$GITHUB_STEP_SUMMARY"
          tridiff report gate
          exit "$status"
      - name: Keep the cases of regressions
        if: always() && steps.gate.outcome == 'failure'
        uses: actions/cache/save@v4
        with:
          path: tridiff-regressions
          key: tridiff-regressions-${{ github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          # Not gate/findings-*, which may hold your kernels and the output of your scripts.
          path: |
            gate/verdict.md
            gate/verdict.json
            gate/junit.xml
            gate/report
          overwrite: true

  # Make this the required check. GitHub counts a skipped job as a success, so this one always runs.
  gate:
    needs: [pins, test]
    if: always()
    runs-on: ubuntu-latest
    steps:
      - name: Decide
        env:
          CHANGED: ${{ needs.pins.outputs.changed }}
          TESTED: ${{ needs.test.result }}
        run: |
          case $CHANGED/$TESTED in
            no/skipped) echo "The pull request does not change $PINS." && exit 0 ;;
            yes/success) echo "The gate passed." && exit 0 ;;
            yes/skipped) echo "::error::A fork's $PINS is not tested. Review it, and push it to a branch here." ;;
            yes/*) echo "::error::The gate did not pass; see the job 'test'." ;;
            *) echo "::error::It is not known whether $PINS changes; see the job 'pins'." ;;
          esac
          exit 1
