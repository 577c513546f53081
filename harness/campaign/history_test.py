"""Nights that follow each other in one folder."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

KNOWN = Path(__file__).parents[2] / "corpus/known"
BF16_LITERAL = "interpreter-bb8bb6cd"
FP8_CAST = "interpreter-9753f57e"

# A Triton whose interpreter can make a bf16 literal.
MENDED = """#!{python}
import os, runpy, sys
from pathlib import Path
os.environ["TRITON_INTERPRET"] = str(int(sys.argv[1].endswith("interpret.py")))
import numpy, triton.language as tl
from triton.runtime import interpreter

bits = lambda value: (numpy.array([value], numpy.float32).view(numpy.uint32) >> 16).astype(numpy.uint16)
interpreter.InterpreterBuilder.get_bf16 = lambda self, value: interpreter.TensorHandle(bits(value), tl.bfloat16)
del sys.argv[0]
sys.path.insert(0, str(Path(sys.argv[0]).parent))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    cases = [KNOWN / "interpreter-bf16-literal", KNOWN / "interpreter-fp8-rounding"]
    command = [Path(sys.executable).with_name("tridiff"), "run", *cases, "--backend", "interpreter"]
    command += ["--known", "none", "--out", folder]
    assert subprocess.run(command, capture_output=True).returncode == 1
    return folder


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in (folder / "findings").rglob("*") if path.is_file()}


def rows_of(folder):
    with contextlib.closing(sqlite3.connect(folder / "results.db")) as database:
        campaigns = database.execute("SELECT started, setup, seconds, cases, executions, invalid FROM campaigns")
        findings = database.execute("SELECT * FROM findings")
        return {*campaigns, *(row[1:12] for row in findings)}


def test_a_finding_is_fixed_only_once_its_case_passes(night, first_night):
    out = night.folder / "out"
    shutil.copytree(first_night, out)
    files, rows = files_of(out), rows_of(out)
    mended = night.folder / "mended"
    mended.write_text(MENDED.format(python=sys.executable))
    mended.chmod(0o755)
    command = ["fuzz", "--known", "none", "--cases", 1, "--input-sets", 1, "--jobs", 1, "--out", "out"]

    def fuzz(seed, *more):
        return night.finish(night.start(*command, "--backend", "interpreter", "--seed", seed, *more))

    # Neither is met tonight, and only one is gone.
    fixed = fuzz(1, "--toolchain", mended)["now_fixed"]
    assert BF16_LITERAL in fixed
    assert FP8_CAST not in fixed
    returned = night.finish(night.start(*command, "--backend", "interpreter", "--seed", 2), statuses=[1])
    assert returned["now_fixed"] == []
    assert BF16_LITERAL in [f["id"] for f in returned["findings"]]
    assert BF16_LITERAL in fuzz(3, "--toolchain", mended)["now_fixed"]  # it had returned
    assert files.items() <= files_of(out).items()
    assert rows <= rows_of(out)


def test_a_folder_is_merged_whole_and_once(cli, tmp_path, first_night):
    shutil.copytree(first_night, tmp_path / "old")
    files, rows = files_of(tmp_path / "old"), rows_of(tmp_path / "old")
    database = (tmp_path / "old" / "results.db").read_bytes()
    for _ in range(2):
        assert cli("merge", "old", "--out", "new").returncode == 1
        assert (files_of(tmp_path / "new"), rows_of(tmp_path / "new")) == (files, rows)
    assert (tmp_path / "old" / "results.db").read_bytes() == database


def one_case(cli, *more):
    result = cli("fuzz", "--backend", "interpreter", "--input-sets", 1, "--jobs", 1, "--json", *more)
    assert result.returncode in (0, 1), result.stderr
    return result


def test_an_adopted_finding_no_longer_fails_the_night(cli, tmp_path, first_night):
    shutil.copytree(first_night, tmp_path / "out")
    one_case(cli, "--cases", 1, "--seed", 5, "--known", "none", "--out", "out")
    assert cli("report", "out", "--check").returncode == 1
    for finding in (BF16_LITERAL, FP8_CAST):
        assert cli("adopt", f"out/findings/{finding}", "--into", "ours").returncode == 0
    time.sleep(1.1)  # campaigns in the same second ran at the same time
    one_case(cli, "--cases", 1, "--seed", 5, "--known", "ours", "--out", "out")
    assert cli("report", "out", "--check").returncode == 0


def test_merge_and_report_count_every_run_of_a_night_and_none_of_another(cli, tmp_path):
    def run(out, *more):
        one_case(cli, "--known", "none", "--triage-share", 0, "--seed", 5, "--out", out, *more)
        time.sleep(1.1)

    def counts(*folders):
        merged = cli("merge", *folders, "--out", "all", "--json")
        report = cli("report", "all", "--check", "--json")
        assert merged.returncode == report.returncode, merged.stderr
        return merged.returncode, json.loads(merged.stdout)["cases"], json.loads(report.stdout)["cases"]

    run("a", "--cases", 1), run("again", "--cases", 1)
    assert counts("a", "again") == counts("a", "again") == (0, 2, 2)
    run("one", "--cases", 2, "--shard", "1/2"), run("two", "--cases", 2, "--shard", "2/2")
    assert counts("one", "two")[1:] == (2, 2)
    run("later", "--cases", 2, "--shard", "1/2")
    assert counts("later") == (3, 1, 1)


def test_another_build_does_not_take_over_a_verdict(cli, tmp_path):
    command = ["--cases", 1, "--seed", 5, "--known", "none"]
    one_case(cli, *command)
    assert "complete already" in one_case(cli, *command).stderr
    with contextlib.closing(sqlite3.connect(tmp_path / "tridiff-out" / "results.db")) as database, database:
        database.execute("""UPDATE campaigns SET state = replace(state, '"build":"', '"build":"other ')""")
    assert "complete already" not in one_case(cli, *command).stderr
