#!/usr/bin/env bash
# Submits a night of fuzzing as a Slurm array, and a job that merges and reports it. See README.md beside it.
#   slurm-nightly.sh [OPTION...]     the options are those of `tridiff fuzz`
# Run it in a folder that all nodes share, with tridiff on PATH. That folder keeps results/ and corpus-N/.
set -euo pipefail

shards=${SHARDS:-4}
read -ra resources <<<"${RESOURCES:---gres=gpu:1 --cpus-per-task=16 --mem=64G --time=9:00:00}"
read -ra report_resources <<<"${REPORT_RESOURCES-}"

case ${1-} in
  shard)
    night=nights/$SLURM_ARRAY_JOB_ID
    out=$night/shard-$SLURM_ARRAY_TASK_ID
    # From the history it learns which findings are fixed. A task that is requeued continues its own campaign.
    if [[ ! -e $out && -e results ]]; then
      mkdir -p "$night"
      rm -rf "$out.part"
      # Unlike cp, merge reads results.db under its lock, while an earlier night may still be writing to it.
      tridiff merge results --out "$out.part" || (($? == 1))
      mv "$out.part" "$out"
    fi
    # Findings, which are status 1, fail the report and not this task.
    tridiff fuzz --guided --seed "$SLURM_ARRAY_JOB_ID" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
      --out "$out" --corpus "corpus-$SLURM_ARRAY_TASK_ID" "${@:2}" || (($? == 1))
    touch "$night/done-$SLURM_ARRAY_TASK_ID"
    ;;
  report)
    shopt -s nullglob
    night=nights/$2
    databases=("$night"/shard-*[0-9]/results.db)
    finished=("$night"/done-*)
    merged=0 status=0
    if ((${#databases[@]} != 0)); then
      tridiff merge "${databases[@]%/*}" --out results || merged=$?
      tridiff report results --check || status=$?
    fi
    if ((${#finished[@]} != $3)); then
      echo "Only ${#finished[@]} of $3 shards finished; see logs/$2-*.txt and $night." >&2
      exit 3
    fi
    ((merged <= 1)) || exit "$merged"
    rm -r "$night"
    exit "$status"
    ;;
  *)
    (($# != 0)) || set -- --time 8h --backend cuda --backend interpreter
    mkdir -p logs
    array=$(sbatch --parsable --job-name=tridiff --array="1-$shards" --requeue --open-mode=append \
      --output=logs/%A-%a.txt "${resources[@]}" "$0" shard "$@")
    array=${array%;*}
    # The report needs no GPU, but must run under the same account, and where that account may.
    placement=()
    for i in "${!resources[@]}"; do
      case ${resources[i]} in
        --account | --partition | --qos | --reservation | --clusters | --wckey | -[ApqM]) placement+=("${resources[@]:i:2}") ;;
        --account=* | --partition=* | --qos=* | --reservation=* | --clusters=* | --wckey=* | -[ApqM]*) placement+=("${resources[i]}") ;;
      esac
    done
    # One merge at a time, even if two nights overlap.
    sbatch --job-name=tridiff-report --dependency="afterany:$array,singleton" --output="logs/$array-report.txt" \
      --time=1:00:00 "${placement[@]}" "${report_resources[@]}" "$0" report "$array" "$shards"
    ;;
esac
