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
  # The file that pins Triton and NumPy, and whatever your kernels need.
  PINS: triton-requirements.txt
  # What launches your own kernels, such as `train.py --steps 3` or `-m pytest tests`. It may be empty.
  KERNELS: ""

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
          read -ra kernels <<<"$KERNELS"
          [[ ! -e tridiff.toml ]] || config=(--config tridiff.toml)
          tridiff gate --baseline "$RUNNER_TEMP/baseline/bin/python" --candidate "$RUNNER_TEMP/candidate/bin/python" \
            "${config[@]}" --time 30m --out gate tridiff-regressions/*.json "${kernels[@]}" || status=$?
          mkdir -p tridiff-regressions
          for found in gate/findings-*/regression/*; do
            [[ -e $found/case.json ]] || continue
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
            gate/verdict.html
            gate/tridiff.css
            gate/verdict.md
            gate/verdict.json
            gate/junit.xml
            gate/report
          overwrite: true

  # Only this job may write, and it runs none of the pull request's code.
  comment:
    needs: test
    if: ${{ !cancelled() && needs.test.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        continue-on-error: true
        with:
          name: gate
      - name: Post the verdict, in place of an earlier one
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          mark="<!-- tridiff gate -->"
          {
            echo "$mark"
            cat verdict.md || echo "# tridiff gate: COULD NOT TEST"
            printf '\n%s\n' "This is for $HEAD. The whole verdict is in the artifact of [the run]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID)."
          } >comment.md
          issues=repos/$GITHUB_REPOSITORY/issues
          earlier=$(gh api --paginate "$issues/$NUMBER/comments" \
            --jq ".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$mark\"))) | .id" | tail -n 1)
          if [[ $earlier ]]; then
            gh api --silent --method PATCH "$issues/comments/$earlier" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi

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
