"""The recipes: linted, and Slurm's run with the real tridiff and an sbatch that runs each job at once."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

import tridiff

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
SBATCH = """#!/bin/bash
echo "$*" >>submitted
while [[ $1 == -* ]]; do
  [[ $1 == --array=1-* ]] && count=${1#--array=1-}
  [[ $1 == --wait ]] && waits=yes
  [[ $1 == -? ]] && shift
  shift
done
if [[ $waits ]]; then
  echo "$JOB;cluster"
  SLURM_JOB_ID=$JOB "$@" >&2
  exit $(($? > 128 ? 1 : $?))
fi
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
    first = run(
        "slurm-nightly.sh", options, tmp_path, SHARDS="2", JOB="4", RESOURCES="-A lab --gres=gpu:1 --partition=p"
    )
    assert first.returncode == 0, first.stderr
    report_job = (tmp_path / "submitted").read_text().splitlines()[1]
    assert ("-A lab --partition=p" in report_job, "gres" in report_job) == (True, False)
    assert tridiff.read_results(tmp_path / "results").cases == 2
    assert os.listdir(tmp_path / "nights") == []
    inputs = set((tmp_path / "corpus-1").glob("*.input"))

    second = run("slurm-nightly.sh", options, tmp_path, SHARDS="2", JOB="6", LOST="2")
    assert (second.returncode, "Only 1 of 2 shards finished" in second.stderr) == (3, True), second.stderr
    assert set() < inputs < set((tmp_path / "corpus-1").glob("*.input"))
    assert [campaign["cases"] for campaign in tridiff.read_results(tmp_path / "results").json["campaigns"]] == [2, 1]
    assert "Of 2 shards, only 1 came in" in (tmp_path / "results/report/summary.md").read_text()


def test_the_gate_tries_the_cases_that_it_kept(tmp_path):
    kept = tmp_path / "regressions" / version("triton")
    kept.mkdir(parents=True)
    shutil.copy(BIN.parent / "share/tridiff/known/interpreter-fma/case.json", kept)
    options = ["--allow-same", "--suite=none", "--backend=cuda-compile", "--known=none", "--min-cases=1", "--jobs=1"]
    done = run("slurm-gate.sh", [sys.executable, sys.executable, *options], tmp_path, JOB="7")
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "gates/7/verdict.json").read_text())["suites"]["user"]["done"] == 1
    assert "The gate passed" in (tmp_path / "gates/7/report/index.html").read_text()


@pytest.mark.parametrize(
    ("gate", "status"),
    [("exit 1", 1), ("kill -KILL $$", 3), ("kill -KILL $PPID", 3), ("kill -TERM $PPID; exit 1", 3)],
)
def test_only_a_failed_gate_gives_status_1(tmp_path, gate, status):
    (tmp_path / "tridiff").write_text(f"#!/bin/sh\n{gate}\n")
    (tmp_path / "tridiff").chmod(0o755)
    done = run("slurm-gate.sh", ["true", "true"], tmp_path, JOB="7")
    assert (done.returncode, "there is no verdict" in done.stderr) == (status, status == 3), done.stderr


def test_the_required_check_passes_only_for_unchanged_or_tested_pins():
    jobs = yaml.safe_load((HERE / "github-gate.yml").read_text())["jobs"]
    assert jobs["gate"]["if"] == "always()"
    (step,) = jobs["gate"]["steps"]
    passing = [
        (changed, tested)
        for changed in ("yes", "no", "")
        for tested in ("success", "failure", "cancelled", "skipped")
        if subprocess.run(["bash", "-ec", step["run"]], env={"CHANGED": changed, "TESTED": tested}).returncode == 0
    ]
    assert passing == [("yes", "success"), ("no", "skipped")]


def test_the_gate_uploads_no_findings():
    steps = yaml.safe_load((HERE / "github-gate.yml").read_text())["jobs"]["test"]["steps"]
    (paths,) = [step["with"]["path"].split() for step in steps if "upload-artifact" in step.get("uses", "")]
    assert paths == [
        f"gate/{name}" for name in ("verdict.html", "tridiff.css", "verdict.md", "verdict.json", "junit.xml", "report")
    ]


@pytest.mark.parametrize(
    ("earlier", "verdict", "request_line"),
    [("", "FAIL: $(false)", "POST repos/o/r/issues/5/comments"), ("77", None, "PATCH repos/o/r/issues/comments/77")],
)
def test_the_comment_replaces_an_earlier_one_even_without_a_verdict(tmp_path, earlier, verdict, request_line):
    step = yaml.safe_load((HERE / "github-gate.yml").read_text())["jobs"]["comment"]["steps"][-1]
    (tmp_path / "gh").write_text(f'#!/bin/sh\ncase "$*" in *--jq*) echo {earlier};; *) echo "$*" >request;; esac\n')
    (tmp_path / "gh").chmod(0o755)
    if verdict:
        (tmp_path / "verdict.md").write_text(verdict)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GITHUB_REPOSITORY": "o/r", "NUMBER": "5"}
    subprocess.run(["bash", "-ec", step["run"]], cwd=tmp_path, env=variables, check=True)
    assert request_line in (tmp_path / "request").read_text()
    assert (verdict or "COULD NOT TEST") in (tmp_path / "comment.md").read_text()
