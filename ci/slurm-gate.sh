#!/usr/bin/env bash
# Decides an upgrade on a Slurm node. With --wait, sbatch ends with the gate's status. See README.md beside it.
#   sbatch --wait slurm-gate.sh BASELINE CANDIDATE [OPTION...]     two Pythons, and options of `tridiff gate`
# Run it in a folder that the nodes share, with tridiff on PATH. That folder keeps regressions/ and gates/JOB/.
#SBATCH --job-name=tridiff-gate
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=2:00:00
set -euo pipefail
shopt -s nullglob

baseline=${1:?name the Python of the baseline} candidate=${2:?name the Python of the candidate}
out=gates/$SLURM_JOB_ID
# What one candidate broke is tried first on the next. Another baseline might not be able to run those cases.
kept=regressions/$("$baseline" -c 'import triton; print(triton.__version__)') || exit 3

status=0
tridiff gate --baseline "$baseline" --candidate "$candidate" --out "$out" "${@:3}" "$kept"/*.json || status=$?
mkdir -p "$kept"
for found in "$out"/findings-*/regression/*; do
  cp "$found/case.json" "$kept/${found##*/}.json"
done
[[ ! -e $out ]] || tridiff report "$out"
exit "$status"
