"""The recipes: linted, and Slurm's run with the real tridiff and an sbatch that runs each job at once."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import tridiff

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
SBATCH = """#!/bin/bash
while [[ $1 == -* ]]; do
  [[ $1 == --array=1-* ]] && count=${1#--array=1-}
  shift
done
[[ $count ]] || exec "$@"
for task in $(seq "$count"); do
  [[ $task == "$LOST" ]] || SLURM_ARRAY_JOB_ID=$JOB SLURM_ARRAY_TASK_ID=$task SLURM_ARRAY_TASK_COUNT=$count "$@" >&2 &
done
wait
echo "$JOB;cluster"
"""


@pytest.mark.parametrize(("linter", "pattern"), [("actionlint", "*.yml"), ("shellcheck", "*.sh")])
def test_lint(linter, pattern):
    program = shutil.which(linter, path=f"{HERE.parent / 'build/tools/bin'}:{os.environ['PATH']}")
    if program is None:
        pytest.skip(f"{linter} is not installed")
    files = sorted(HERE.glob(pattern))
    done = subprocess.run([program, *files], capture_output=True, text=True)
    assert (len(files), done.returncode) == (2, 0), done.stdout + done.stderr


def run(script, arguments, folder, **variables):
    (folder / "sbatch").write_text(SBATCH)
    (folder / "sbatch").chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}:{BIN}:{os.environ['PATH']}"} | variables
    return subprocess.run([HERE / script, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def test_two_nights_keep_the_corpus_and_the_history(tmp_path):
    options = ["--cases=2", "--backend=cuda-compile", "--known=none", "--triage-share=0", "--jobs=1"]
    first = run("slurm-nightly.sh", options, tmp_path, SHARDS="2", JOB="1")
    assert first.returncode == 0, first.stderr
    assert tridiff.read_results(tmp_path / "results").cases == 2
    assert os.listdir(tmp_path / "nights") == []
    inputs = set((tmp_path / "corpus-1").glob("*.input"))

    second = run("slurm-nightly.sh", options, tmp_path, SHARDS="2", JOB="2", LOST="2")
    assert (second.returncode, "Only 1 of 2 shards finished" in second.stderr) == (3, True), second.stderr
    assert set() < inputs < set((tmp_path / "corpus-1").glob("*.input"))
    assert [campaign["cases"] for campaign in tridiff.read_results(tmp_path / "results").json["campaigns"]] == [2, 1]
    assert "Of 2 shards, only 1 came in" in (tmp_path / "results/report/summary.md").read_text()


def test_the_gate_tries_the_cases_that_it_kept(tmp_path):
    kept = tmp_path / "regressions" / version("triton")
    kept.mkdir(parents=True)
    shutil.copy(BIN.parent / "share/tridiff/known/interpreter-fma/case.json", kept)
    options = ["--allow-same", "--suite=none", "--backend=cuda-compile", "--known=none", "--min-cases=1", "--jobs=1"]
    done = run("slurm-gate.sh", [sys.executable, sys.executable, *options], tmp_path, SLURM_JOB_ID="7")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "gates/7/verdict.json").read_text())["suites"]["user"]["done"] == 1
    assert "The gate passed" in (tmp_path / "gates/7/report/index.html").read_text()
