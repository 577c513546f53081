"""Nothing in a downloaded folder, or in a tridiff.toml that nobody named, chooses a program or a path outside it."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import socket
import sqlite3
import sys
from pathlib import Path

import pytest

TRIDIFF = Path(sys.executable).with_name("tridiff")
# Its message does not name its cause, so triage tries the switches of stored causes on it.
UNTELLING_CRASH = Path(__file__).parents[2] / "corpus/known/zero-divisor-crash"
ANY_STATUS = (0, 1, 2, 3)
FINDING = "findings/interpreter-7f3f8e3b"
BUNDLE_GATE = ["gate", "--bundle=upgrade.bundle", "--backend=cuda-compile", "--known=none", "--min-cases=1", "--jobs=1"]


@pytest.fixture
def program(tmp_path):
    """A Python that leaves the file `ran` in the test's folder."""
    path = tmp_path / "program"
    path.write_text(f'#!/bin/sh\ntouch "{tmp_path}/ran"\nexec "{sys.executable}" "$@"\n')
    path.chmod(0o755)
    return path


def execute(folder, statement, *values):
    with contextlib.closing(sqlite3.connect(folder / "results.db")) as database, database:
        return database.execute(statement, values).fetchall()


def test_a_stored_cause_cannot_set_another_variable(commands, program, tmp_path):
    crash = {"cases": UNTELLING_CRASH, "backends": ["cuda-compile"], "count": 1}
    commands("fuzz", **crash, triage_share=0, status=1)
    state = json.loads(execute(tmp_path / "out", "SELECT state FROM campaigns")[0][0])
    cause = {"id": "x", "kind": "compile-crash", "patterns": [["op:store"]]}
    cause["goes_away_with"] = {"TRITON_PTXAS_PATH": str(program)}
    state["brief"]["known"]["issues"] = [{"side": "cuda", "cause": cause, "finding": {"id": "x", "known": True}}]
    execute(
        tmp_path / "out", "UPDATE campaigns SET state = ?", json.dumps(state | {"to_regroup": True, "in_order": False})
    )
    for line in ([TRIDIFF, "merge", "out", "--out", "mine", "--jobs", "1"], commands.line("fuzz", **crash)):
        done = commands.run(line, ANY_STATUS)
        assert ((tmp_path / "ran").exists(), done.returncode) == (False, 2)


@pytest.mark.parametrize("switch", ["TRITON_PTXAS_PATH", {"TRITON_PTXAS_PATH": "program"}])
def test_a_known_issue_cannot_set_another_variable(commands, program, tmp_path, switch):
    path = commands.released("known") / "by-pattern/known-issue.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"goes_away_with": switch}))
    commands("run", known="known", out=None, status=2)
    assert not (tmp_path / "ran").exists()


@contextlib.contextmanager
def untouched(folder):
    """Fails if any process meanwhile opens, lists, changes or removes anything in the folder."""
    libc = ctypes.CDLL(None)
    all_events = 0xFFF
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        for each in [folder, *(path for path in folder.rglob("*") if path.is_dir())]:
            assert libc.inotify_add_watch(events.fileno(), os.fsencode(each), all_events) >= 0
        yield
        seen = events.read(4096) or b""
        names = re.findall(rb"[\w.-]{3,}", seen)
        assert len(seen) == 0, f"a file outside the folder was touched: {set(names)}"


def check_each(commands, tmp_path, make_download, lines):
    """Runs each command line on its own copy of the downloaded folder, which `make_download` points at `outside`."""
    for line in lines:
        (tmp_path / "outside").mkdir()
        download = make_download(tmp_path / "outside")
        with untouched(tmp_path / "outside"):
            commands.run(line, ANY_STATUS)
        for folder in (download, tmp_path / "outside", tmp_path / "mine"):
            shutil.rmtree(folder, ignore_errors=True)


def downloaded_results(commands):
    """A campaign with a corpus, a sweep's table and a report."""
    folder = commands.released("finished")
    commands.released("corpus").rename(folder / "corpus")
    shutil.copy(commands.released("sweep") / "sweep.table", folder)
    for name in ("report", "unconfirmed"):
        (folder / name).mkdir()
        (folder / name / "index.html").write_text("old")
    return folder


def results_commands(commands):
    """The campaign is guided, replays the old findings, and has a new one to store."""
    failing = commands.released("failing")
    fuzz = commands.line("fuzz", cases=failing / "negate-zero.json", count=1, out="finished")
    guided = commands.line("fuzz", "--guided", cases=None, count=1, backends=["cuda-compile"], out="finished")
    commands.released("shard-2")
    return {
        "fuzz": fuzz,
        "guided": guided,
        "report": [TRIDIFF, "report", "finished"],
        "merge from": [TRIDIFF, "merge", "finished", "--out", "mine", "--jobs", "1"],
        "merge into": [TRIDIFF, "merge", "shard-2", "--out", "finished", "--jobs", "1"],
    }


def move_outside(path, outside):
    path.rename(outside / path.name)
    path.symlink_to(outside / path.name)


@pytest.mark.parametrize(
    "name",
    ["findings", FINDING, f"{FINDING}/case.json", "results.db", ".runs", "corpus", "sweep.table", "report"],
)
def test_a_link_in_a_results_folder_is_not_followed(commands, tmp_path, name):
    def make_download(outside):
        folder = downloaded_results(commands)
        move_outside(folder / name, outside)
        return folder

    lines = results_commands(commands)
    del lines["fuzz" if name == "corpus" else "guided"]
    if name == "sweep.table":
        lines["sweep"] = commands.line("sweep", out="finished")
    check_each(commands, tmp_path, make_download, lines.values())


@pytest.mark.parametrize(
    "name", ["findings-1", "findings-1/regression/by-pattern", "verdict.md", "verdict.json", "junit.xml", "results.db"]
)
def test_a_link_in_a_gates_folder_is_not_followed(commands, tmp_path, name):
    def make_download(outside):
        folder = commands.released("gate")
        if name == "results.db":
            shutil.copy(commands.released("sweep") / name, folder)
        move_outside(folder / name, outside)
        return folder

    commands.released("upgrade.bundle")
    check_each(commands, tmp_path, make_download, [[TRIDIFF, *BUNDLE_GATE, "--out=gate"], [TRIDIFF, "report", "gate"]])


every_way_out = pytest.mark.parametrize("way", ["../outside/finding", "findings/../../outside/finding", "absolute"])


def finding_outside(source, outside, way):
    shutil.copytree(source, outside / "finding")
    return str(outside / "finding") if way == "absolute" else way


@every_way_out
@pytest.mark.parametrize("statement", ["UPDATE findings SET dir = ?", "INSERT INTO loose_folders VALUES (?, 1)"])
def test_a_database_cannot_name_a_folder_outside(commands, tmp_path, statement, way):
    def make_download(outside):
        folder = downloaded_results(commands)
        execute(folder, statement, finding_outside(folder / FINDING, outside, way))
        return folder

    lines = results_commands(commands)
    del lines["guided"]
    check_each(commands, tmp_path, make_download, lines.values())


@every_way_out
@pytest.mark.parametrize(
    ("name", "file", "stored"),
    [
        ("gate", "verdict.json", "gate/findings-1/regression/by-pattern"),
        ("sweep", "sweep.table", "sweep/findings/sweep-interpreter-fneg-fp16"),
    ],
)
def test_a_verdict_or_a_table_cannot_name_a_folder_outside(commands, tmp_path, name, file, stored, way):
    def make_download(outside):
        folder = commands.released(name)
        text = (folder / file).read_text()
        assert stored in text
        (folder / file).write_text(text.replace(stored, finding_outside(tmp_path / stored, outside, way)))
        return folder

    check_each(commands, tmp_path, make_download, [[TRIDIFF, "report", name]])


@pytest.fixture
def own_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.parametrize("in_table", [False, True])
@pytest.mark.parametrize(
    ("command", "key"),
    [
        *((command, "toolchain") for command in ("fuzz", "run", "sweep")),
        *(("gate", side + end) for side in ("baseline", "candidate") for end in ("", "-env", "-script")),
        ("gate", "candidate_env"),
        ("gate", "script"),
        ("gate", "bundle"),
        ("gate", "share-captured"),
        ("fuzz", "share-captured"),
        ("fuzz", "scheduler"),
    ],
)
def test_a_settings_file_that_nobody_named_cannot_choose_a_program(
    commands, program, own_address, tmp_path, monkeypatch, command, key, in_table
):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "100ms")
    value = f"TRITON_PTXAS_PATH={program}" if key.endswith("env") else str(program)
    value = {"scheduler": own_address, "share-captured": True}.get(key, value)
    (tmp_path / "tridiff.toml").write_text(f"[{command}]\n" * in_table + f"{key} = {json.dumps(value)}\n")
    left_out = {key: None} if key in ("toolchain", "baseline", "candidate") else {}
    done = commands.run(commands.line(command, **left_out), ANY_STATUS)
    advice = "command line" if key == "share-captured" else "--config"
    assert ((tmp_path / "ran").exists(), done.returncode, advice in done.stderr) == (False, 2, True), done.stderr


def test_a_settings_file_that_nobody_named_may_set_the_rest(commands, tmp_path):
    (tmp_path / "tridiff.toml").write_text("[fuzz]\ncases = 2\n")
    assert commands("fuzz", count=None, status=0)["cases"] == 2


def test_a_named_settings_file_may_choose_the_toolchain(commands, program, tmp_path):
    (tmp_path / "tridiff.toml").write_text(f'toolchain = "{program}"\n')
    commands("fuzz", toolchain=None, config="tridiff.toml", status=0)
    assert (tmp_path / "ran").exists()


def test_a_named_settings_file_may_choose_a_gates_programs(commands, program, tmp_path):
    (tmp_path / "side.sh").write_text("touch sourced\n")
    (tmp_path / "train.py").write_text("open('script-ran', 'w').close()\n")
    settings = {"baseline": sys.executable, "candidate": str(program), "script": "train.py"}
    settings |= {"baseline-script": "side.sh", "candidate-env": "DISABLE_LLVM_OPT=1"}
    (tmp_path / "mine.toml").write_text("".join(f'{key} = "{value}"\n' for key, value in settings.items()))
    verdict = commands("gate", "--allow-same", baseline=None, candidate=None, config="mine.toml", status=0)
    assert [(tmp_path / name).exists() for name in ("ran", "sourced", "script-ran")] == [True] * 3
    assert "DISABLE_LLVM_OPT" in verdict["candidate"]["environment"]
