"""What was found stays found: through merges, wrong clocks, later commands and power cuts."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from planting import Plant

TRIDIFF = Path(sys.executable).with_name("tridiff")


def ids(summary):
    return {finding["id"] for finding in summary["findings"]}


@pytest.fixture(scope="module")
def diverged(module_commands):
    """Two copies of one campaign, each continued to a finding that the other lacks. Gives their folder and the ids."""
    commands, found = module_commands, set()
    toolchain = commands.toolchain()
    campaign = {"cases": commands.released("cases") / "version-2.json", "python": toolchain.python}
    commands("fuzz", **campaign, count=1, out="a", status=0)
    shutil.copytree(commands.folder / "a", commands.folder / "b")
    for name, kind, count in (("a", "wrong", 3), ("b", "exception", 2)):
        toolchain.replant(Plant("interpreter", kind))
        ours = ids(commands("fuzz", **campaign, count=count, out=name, status=1))
        assert ours.isdisjoint(found)
        found |= ours
    return commands.folder, found


@pytest.mark.parametrize(
    ("folders", "out"), [(["a", "b"], "both"), (["b", "a"], "both"), (["a"], "b"), (["b"], "a")], ids=str
)
def test_a_merge_keeps_the_findings_of_diverged_copies(commands, diverged, tmp_path, folders, out):
    source, found = diverged
    for name in ("a", "b"):
        shutil.copytree(source / name, tmp_path / name)
    commands.merge(*folders, out=out, status=1)
    report = commands.report(out, status=1)
    assert ids(report) == found
    assert all((tmp_path / finding["dir"] / "case.json").is_file() for finding in report["findings"])
    # Merging them again adds nothing.
    folders_before = sorted((tmp_path / out / "findings").iterdir())
    commands.merge(*folders, *folders, out=out, status=1)
    again = commands.report(out, status=1)
    assert [again[key] for key in ("cases", "findings", "campaigns")] == [
        report[key] for key in ("cases", "findings", "campaigns")
    ]
    assert sorted((tmp_path / out / "findings").iterdir()) == folders_before


def move_to_the_future(folder):
    """Changes the year of every time in the database."""
    with contextlib.closing(sqlite3.connect(folder / "results.db")) as database, database:
        database.create_function(
            "later", 1, lambda cell: re.sub(r"\d{4}(?=-\d\d-\d\dT)", "2999", cell) if isinstance(cell, str) else cell
        )
        for table in ("campaigns", "findings"):
            for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", [table]).fetchall():
                database.execute(f'UPDATE {table} SET "{column}" = later("{column}")')


def test_a_run_from_the_future_does_not_hide_the_next(commands, tmp_path):
    commands("fuzz", status=0)
    move_to_the_future(tmp_path / "out")
    assert commands.report(status=0)["campaigns"][0]["started"].startswith("2999")
    (found,) = ids(commands("fuzz", cases=commands.released("failing") / "negate-zero.json", count=1, status=1))
    assert [(each["id"], each["standing"]) for each in commands.report(status=1)["findings"]] == [(found, "new")]


@pytest.mark.parametrize(("first", "second"), [("fuzz", "fuzz"), ("sweep", "sweep"), ("run", "run"), ("fuzz", "run")])
def test_a_clean_command_does_not_hide_an_earlier_finding_on_the_same_toolchain(commands, first, second):
    wrong = commands.released("failing") / "negate-zero.json"
    options = {
        "fuzz": {"cases": wrong, "count": 1, "triage_share": 0},
        "sweep": {"op": "fneg", "type": "fp16"},
        "run": {"cases": wrong},
    }
    found = ids(commands(first, **options[first], status=1))
    # Its own cases pass, but it may replay the finding.
    commands(second, status=(0, 1))
    assert found <= ids(commands.report(status=1))


def test_an_adopted_finding_stops_failing_the_report(commands):
    wrong = {"cases": commands.released("failing") / "negate-zero.json", "count": 1}
    (finding,) = commands("fuzz", **wrong, status=1)["findings"]
    commands.report(status=1)
    commands.run([TRIDIFF, "adopt", finding["dir"], "--into", "ours", "--name", "negation"], 0)
    commands("fuzz", **wrong, seed=2, known="ours", status=0)
    commands.report(status=0)


@pytest.mark.parametrize("command", ["fuzz", "gate"])
def test_what_is_written_is_synced(commands, tmp_path, command):
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "-y", "--trace=fsync,fdatasync,syncfs", "--output=trace"]
    if not shutil.which("strace") or subprocess.run([*strace, "true"], cwd=tmp_path).returncode != 0:
        pytest.skip("strace is not installed, or may not trace here")
    python = commands.toolchain(Plant("interpreter", "wrong", only="^")).python
    commands.run([*strace, *commands.line(command, python=python)], 1)
    trace = (tmp_path / "trace").read_text()
    if "syncfs(" in trace:
        return
    # A file may be synced under a temporary name that holds its own, and then be renamed.
    synced = [Path(path) for path in re.findall(r"sync\(\d+<(.*?)>", trace)]
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file() and path.stat().st_size > 0]
    assert "repro.py" in {path.name for path in files}
    assert [path.name for path in files if not any(path.name in each.name for each in synced)] == []
    # A new folder outlasts a power cut only if the one that lists it is synced.
    assert {path.parent.parent for path in files if path.name == "repro.py"} <= set(synced)


def test_a_merge_keeps_an_unfinished_run_that_began_with_another(commands):
    for name in "ab":
        commands("run", out=name, status=0)
    for name, finished, seconds in (("a", 0, 1), ("b", 1, 2)):
        with contextlib.closing(sqlite3.connect(commands.folder / name / "results.db")) as database, database:
            database.execute(
                "UPDATE campaigns SET started = '2026-01-31T22:00:00Z', finished = ?, seconds = ?", [finished, seconds]
            )
    assert commands.merge("a", "b", out="both", status=3)["cases"] == 6


def test_a_sweeps_finding_that_a_campaign_shows_fixed_no_longer_fails_the_report(commands):
    commands("sweep", python=commands.toolchain(Plant("interpreter", "wrong")).python, status=1)
    assert commands("fuzz", status=0)["now_fixed"] != []
    commands.report(status=0)
