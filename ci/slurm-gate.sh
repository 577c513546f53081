#!/usr/bin/env bash
# Decides an upgrade on a Slurm node, waits, and ends with the gate's status. See README.md beside it.
#   slurm-gate.sh BASELINE CANDIDATE [OPTION...]     two Pythons, and options of `tridiff gate`
# Run it in a folder that the nodes share, with tridiff on PATH. That folder keeps regressions/ and gates/JOB/.
#SBATCH --job-name=tridiff-gate
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=2:00:00
set -euo pipefail
shopt -s nullglob

# Status 1 must mean that the gate failed, and nothing else.
no_verdict() {
  echo "slurm-gate: there is no verdict: $1" >&2
  exit 3
}

if (($# < 2)); then
  echo "usage: slurm-gate.sh BASELINE CANDIDATE [OPTION...]" >&2
  exit 2
fi

if [[ -z ${SLURM_JOB_ID-} ]]; then
  read -ra resources <<<"${RESOURCES-}"
  # sbatch gives status 1 for a job that any signal ended, so its 1 counts only if the job has also written that down.
  status=0
  job=$(sbatch --parsable --wait "${resources[@]}" "$0" "$@") || status=$?
  job=${job%;*}
  [[ -n $job ]] || no_verdict "sbatch did not accept the job"
  [[ $(cat "gates/$job.status") == "$status" ]] || no_verdict "job $job did not finish; see slurm-$job.out"
  exit "$status"
fi

trap 'no_verdict "the job was cancelled or ran out of time"' TERM INT HUP
trap 'no_verdict "line $LINENO failed"' ERR
baseline=$1 candidate=$2 out=gates/$SLURM_JOB_ID
mkdir -p gates
# What one candidate broke is tried first on the next. Another baseline might not be able to run those cases.
kept=regressions/$("$baseline" -c 'import triton; print(triton.__version__)')

status=0
tridiff gate --baseline "$baseline" --candidate "$candidate" --out "$out" "${@:3}" "$kept"/*.json || status=$?
((status <= 3)) || no_verdict "tridiff ended with status $status"
mkdir -p "$kept"
for found in "$out"/findings-*/regression/*; do
  [[ ! -e $found/case.json ]] || cp "$found/case.json" "$kept/${found##*/}.json"
done
[[ ! -e $out ]] || tridiff report "$out"
echo "$status" >"$out.status"
exit "$status"
