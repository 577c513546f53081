"""The two promises: what version 0.1.0 stored opens whole, and what it documented still works."""

import contextlib
import ctypes.util
import doctest
import functools
import importlib.util
import json
import re
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import tridiff

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "corpus/released/0.1.0"
TRITON_3_9 = ROOT / "build/releases/3.9.0/bin/python"
BIN = Path(sys.executable).parent
FOLDERS = ["finished", "stopped", "shard-1", "shard-2", "sweep", "gate"]
QUICK = ["--known", "none", "--jobs", 1]
INTERPRETED = ["--backend", "interpreter", "--input-sets", 1, *QUICK]
# A report words these anew each time. They are not stored.
SENTENCES = ("headline", "obstacles", "covered", "untested")


@pytest.fixture(autouse=True)
def stored_files(tmp_path):
    """Each test has its own copy, since commands write to the folders that they read."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    for name in FOLDERS:
        subprocess.run(["tar", "-xzf", f"{name}.tar.gz"], cwd=tmp_path, check=True)


@pytest.fixture(scope="module")
def fingerprint():
    doctor = subprocess.run([BIN / "tridiff", "doctor", "--backend", "interpreter"], capture_output=True, text=True)
    return re.search(r"fingerprint:? ([0-9a-f]{16})", doctor.stdout)[1]


def printed(name):
    return json.loads((RELEASED / "printed" / f"{name}.json").read_text())


def summary(result, status):
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def by_id(report):
    return {finding["id"]: finding for finding in report["findings"]}


def counts(report):
    return {name: finding["count"] for name, finding in by_id(report).items()}


def assert_keeps(new, old, where="the top"):
    """A later version may add keys, but not lose or change a value."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{key} is missing in {where}"
            assert_keeps(new[key], value, f"{where}/{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for i, value in enumerate(old):
            assert_keeps(new[i], value, f"{where}/{i}")
    else:
        assert new == old, where


def xxh64(text):
    name = ctypes.util.find_library("xxhash")
    if name is None:
        pytest.skip("libxxhash is not installed")
    function = ctypes.CDLL(name).XXH64
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64], ctypes.c_uint64
    return f"{function(text.encode(), len(text.encode()), 0):016x}"


def as_if_made_here(folder, fingerprint):
    """Gives the folder's campaign the setup and identity that 0.1.0 would have stored for this machine's toolchain."""

    def identity(setup):
        return xxh64(setup.replace('"seed":7', '"seed":0') + xxh64("[]"))

    with contextlib.closing(sqlite3.connect(folder / "results.db")) as database, database:
        setup, details = database.execute("SELECT setup, details FROM campaigns").fetchone()
        assert json.loads(details)["identity"] == identity(setup)
        ours = setup.replace(json.loads(setup)["fingerprint"], fingerprint)
        details = details.replace(identity(setup), identity(ours))
        database.execute("UPDATE campaigns SET setup = ?, details = ?", [ours, details])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_case_file_opens_whole(version):
    path = RELEASED / f"cases/version-{version}.json"
    stored = json.loads(path.read_text())
    assert stored.pop("version") == version
    assert_keeps(json.loads(tridiff.load(path).text()), stored)


def test_the_cases_mean_what_they_meant(cli):
    report = summary(cli("run", "cases", "--trust-source", "--backend", "interpreter", *QUICK, "--json"), 1)
    (finding,) = report["findings"]
    assert (report["cases"], report["executions"], finding["kind"]) == (3, 3, "wrong-result")
    assert "version-1" in finding["title"]


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_opens_whole(cli, name):
    old = {key: value for key, value in printed(f"report-{name}").items() if key not in SENTENCES}
    if old["cases"] == 0:
        old["exact_share"] = 0  # 0.1.0 called all of nothing exact
    # 0.1.0 did not note whether the cases that it varied were captured.
    new = summary(cli("report", name, "--json", "--share-captured"), 0)
    assert_keeps(new | {"findings": by_id(new)}, old | {"findings": by_id(old)})
    assert cli("report", name, "--check").returncode == 1


def test_a_report_shows_the_stored_evidence(cli, tmp_path):
    # Only evidence.json then holds the bits.
    (tmp_path / "finished/findings/interpreter-7f3f8e3b/issue.md").unlink()
    assert cli("report", "finished", "--share-captured").returncode == 0
    pages = [page.read_text() for page in (tmp_path / "finished/report/pages").rglob("*.html")]
    assert any("fneg on fp32" in page and "0x80000000" in page for page in pages)


def test_a_stopped_campaign_stays_whole_beside_one_of_the_new_generator(cli, tmp_path, fingerprint):
    as_if_made_here(tmp_path / "stopped", fingerprint)
    (before,) = summary(cli("report", "stopped", "--json"), 0)["campaigns"]
    assert before["started"] == printed("report-stopped")["campaigns"][0]["started"]
    report = summary(cli("fuzz", *INTERPRETED, "--seed", 7, "--cases", 20, "--out", "stopped", "--json"), 1)
    assert report["cases"] == 20
    campaigns = summary(cli("report", "stopped", "--json"), 0)["campaigns"]
    old, new = sorted(campaigns, key=lambda campaign: campaign["started"])
    assert (old, new["finished"]) == (before | {"latest": False}, True)


@pytest.mark.parametrize("same_toolchain", [True, False])
def test_shards_merge(cli, tmp_path, fingerprint, same_toolchain):
    for name in ("shard-1", "shard-2"):
        as_if_made_here(tmp_path / name, fingerprint if same_toolchain else "0" * 16)
    report = summary(cli("merge", "shard-1", "shard-2", "--out", "merged", "--jobs", 1, "--json"), 1)
    assert (report["cases"], counts(report)) == (12, counts(printed("merged")))
    assert all((tmp_path / finding["dir"] / "repro.py").exists() for finding in report["findings"])


def test_findings_keep_their_ids_and_recur_on_the_next_night(cli):
    night = ["--from", "failing", "--backend", "cuda-compile", *INTERPRETED, "--seed", 2, "--cases", 3]
    tonight = by_id(summary(cli("fuzz", *night, "--out", "finished", "--json"), 1))
    old = {name: finding for name, finding in by_id(printed("report-finished")).items() if "blame" in finding}
    assert set(tonight) == set(old)
    history = by_id(summary(cli("report", "finished", "--json"), 0))
    for name, finding in old.items():
        assert (history[name]["standing"], history[name]["first"]) == ("recurring", finding["first"])
        assert history[name]["total"] == finding["total"] + tonight[name]["count"]


def test_known_issues_still_claim_their_failures(cli):
    both = ["--backend", "interpreter", "--backend", "cuda-compile", "--jobs", 1]
    result = cli("run", "failing/histogram.json", "failing/negate-zero.json", *both, "--known", "known", "--json")
    known = {finding["id"] for finding in summary(result, 1)["findings"] if finding["status"] == "known"}
    assert known == {"by-signature", "by-pattern"}


@pytest.mark.skipif(not TRITON_3_9.exists(), reason="./dev test installs Triton 3.9.0")
def test_waivers_still_name_their_regressions(cli):
    sides = ["--baseline", TRITON_3_9, "--candidate", sys.executable, "--backend", "interpreter", "--jobs", 1]
    work = ["--suite", "none", "--min-cases", 1, "failing/negate-zero.json", "failing/invert.json"]
    verdict = summary(cli("gate", *sides, *work, "--known", "known/by-pattern", "--waivers=waivers.json", "--json"), 0)
    waived = {name for name, finding in by_id(verdict).items() if finding["waived"]}
    assert (waived, verdict["unused_waivers"]) == ({"by-pattern", "interpreter-e4292b2f"}, [])


def test_a_bundle_runs(cli):
    compiling = ["--backend", "cuda-compile", *QUICK, "--json"]
    old = printed("gate-bundle")
    new = summary(cli("gate", "--bundle", "upgrade.bundle", *compiling, "--min-cases", 1), 1)
    assert_keeps(new, {key: old[key] for key in ("baseline", "candidate", "arch", "seed", "cases", "kernels")})
    assert [(each["id"], each["change"]) for each in new["findings"]] == [(old["findings"][0]["id"], "regression")]
    assert len(summary(cli("run", "upgrade.bundle", *compiling), 1)["findings"]) == 1
    assert summary(cli("run", "upgrade.bundle", "--side", "baseline", *compiling), 0)["compiled"] == 2


def test_a_guided_campaign_keeps_the_corpus(cli, tmp_path):
    guided = ["--guided", "--corpus", "corpus", "--backend", "cuda-compile", "--input-sets", 1, *QUICK]
    stored = {
        feature for path in (tmp_path / "corpus").iterdir() for feature in json.loads(path.read_text())["features"]
    }
    result = cli("fuzz", *guided, "--seed", 3, "--cases", 1, "--triage-share", 0, "--json")
    assert result.returncode in (0, 1), result.stderr
    kept = [json.loads(path.read_text()) for path in (tmp_path / "corpus").glob("*.input")]
    assert json.loads(result.stdout)["corpus"] == len(kept) >= 2
    assert stored <= {feature for each in kept for feature in each["features"]}


def documented(name):
    return [line for line in (RELEASED / "documented" / name).read_text().splitlines() if not line.startswith("#")]


def test_every_option_is_still_there(cli):
    for command, *options in map(str.split, documented("options.txt")):
        assert set(options) <= set(re.findall(r"--[a-z-]+", cli(command, "--help").stdout)), command


# What the manual's placeholders stand for.
FINDING = "finished/findings/interpreter-7f3f8e3b"
WORDS = {
    "A": "sm_80",
    "CASE": FINDING,
    "DIR": "out",
    "DIR...": "shard-1 shard-2",
    "FILE": "case.json",
    "FOLDER": FINDING,
    "I": "1",
    "N": "1",
    "P": "fp8",
    "S": "1",
    "URL": "https://example.com/1",
    "cases/softmax-1f0c93a7b2de.json": "failing/truncation.json",
    "corpus/known/NAME": "known/by-pattern",
    "corpus/recorded": "cases",
    "findings-1/regression": "cases",
    "fresh.bundle": "upgrade.bundle",
    "shard-*": "shard-1 shard-2",
    "tridiff-out": "finished",
    "tridiff-out/findings/ID": FINDING,
}
# Options that keep a command short. One that the line has itself is not added.
WORK = {"--known": "none", "--jobs": "1"}
SMALL = {
    "fuzz": WORK | {"--cases": "2", "--seed": "7", "--input-sets": "1", "--triage-share": "0"},
    "sweep": WORK | {"--op": "fneg", "--type": "int32", "--backend": "interpreter"},
    "run": WORK,
    "reduce": WORK | {"--backend": "interpreter"},
    "gate": WORK | {"--min-cases": "1"},
    "bundle": WORK
    | {"--suite": "fresh", "--cases": "1", "--seed": "7", "--input-sets": "1", "--time": "1s", "--out": "b"},
    "doctor": {"--backend": "interpreter"},
}
NEEDS_MORE_THAN_A_CPU = r"--bundle|run \S+bundle|--backend (cuda|ascend)|--exhaustive|--scheduler"


def small_version(line, address):
    ptxas = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"
    line = re.sub(r"[][]", "", line).replace("tcp://head:8786", address)
    line = re.sub(r"--cases \d+", "--cases 1" if " bundle " in line else "--cases 2", line)
    line = " ".join(WORDS.get(word, word) for word in line.split())
    line = re.sub(r"\S*/bin/python|python3|PYTHON", shlex.quote(sys.executable), line)
    command, *words = shlex.split(line.replace("/opt/cuda-13/bin/ptxas", shlex.quote(str(ptxas))))[1:]
    small = dict(SMALL.get(command, {}))
    if command in ("fuzz", "run", "gate") and not re.search(NEEDS_MORE_THAN_A_CPU, line):
        small["--backend"] = "cuda-compile" if "--guided" in words else "interpreter"
    if command == "sweep" and "--op" not in words:
        small |= {"--op": "cast", "--type": "bf16"} if "--exhaustive" in words else {"--type": "fp16"}
    if "smaller" in words:
        del small["--cases"]
    if "--baseline" in words:
        words.append("--allow-same")
    if command == "gate" and "--bundle" not in words:
        words.append("cases/version-2.json")
        small["--suite"] = "none"
    words += [word for option, value in small.items() if option not in words for word in (option, value)]
    return [command, *words]


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """What the manual's examples expect to find."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shutil.copy("train.txt", "train.py")
    Path("tests").mkdir()
    Path("tests/test_train.py").write_text(Path("train.py").read_text())
    Path("new-llvm.sh").write_text("DISABLE_LLVM_OPT=1\n")
    shutil.copy("upgrade.bundle", "next.bundle")
    shutil.copytree("known", "my-issues")
    Path("cases/version-1.json").unlink()


@pytest.mark.usefixtures("users_files")
@pytest.mark.parametrize("line", documented("commands.txt"))
def test_a_documented_command_line_works(cli, line, tmp_path, monkeypatch, request):
    statuses = (0, 1)
    if re.search(NEEDS_MORE_THAN_A_CPU, line):
        request.getfixturevalue("without_gpu")
        statuses = (3,)
    if "--script" in line:
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    if "--shard" in line:
        shutil.rmtree("shard-2")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "100ms")
    with socket.socket() as no_scheduler:
        no_scheduler.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{no_scheduler.getsockname()[1]}"
        arguments = small_version(line.replace("~/", f"{tmp_path}/"), address)
        result = cli(*arguments)
    assert result.returncode in statuses, f"{shlex.join(arguments)}\n{result.stdout}{result.stderr}"


@pytest.mark.usefixtures("users_files")
def test_the_documented_settings_file_works_when_it_is_named(cli):
    Path("nightly/bin").mkdir(parents=True)
    Path("nightly/bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    Path("nightly/bin/python").chmod(0o755)
    small = ["--backend", "cuda-compile", "--cases", 1, "--seed", 4, "--input-sets", 1, *QUICK, "--json"]
    assert summary(cli("fuzz", "--config", "documented/settings.toml", *small), 0)["corpus"] == 1


def test_the_documented_waivers_are_read(cli):
    gate = ["gate", "--bundle", "upgrade.bundle", "--reverse", "--backend", "cuda-compile", "--min-cases", 1, *QUICK]
    verdict = summary(cli(*gate, "--waivers", "documented/waivers.json", "--json"), 0)
    assert "lacks-make_block_ptr" in verdict["unused_waivers"]


def python_example(number):
    return re.findall(r"```python\n(.*?)```", (RELEASED / "documented/python.txt").read_text(), re.DOTALL)[number]


@pytest.mark.usefixtures("users_files")
def test_the_python_example_of_a_night(monkeypatch, capsys):
    small = {"cases": 12, "seed": 3, "input_sets": 1, "backends": ["interpreter"], "known": ["none"], "jobs": 1}
    monkeypatch.setattr(tridiff, "fuzz", functools.partial(tridiff.fuzz, **small))
    exec(python_example(0), {})
    assert "@triton.jit" in capsys.readouterr().out
    assert Path("results/report/index.html").exists()


@pytest.mark.usefixtures("users_files")
def test_the_python_example_of_arrays(capsys):
    Path("results/findings/ID").mkdir(parents=True)
    shutil.copy("cases/version-2.json", "results/findings/ID/case.json")
    exec(python_example(1), {"tridiff": tridiff})
    assert re.findall(r"-?\d+", capsys.readouterr().out) == ["-9", "27", "18", "9"] * 2


@pytest.mark.usefixtures("users_files")
def test_the_python_example_of_cases_as_tests():
    small = python_example(2).replace('"cuda"', '"interpreter"').replace('"shipped"', '"my-issues"')
    Path("test_cases.py").write_text(small)
    result = subprocess.run([sys.executable, "-m", "pytest", "test_cases.py"], capture_output=True, text=True)
    assert "2 passed" in result.stdout, result.stdout


def test_the_python_example_of_conversions():
    example = doctest.DocTestParser().get_doctest(python_example(3), {}, "convert", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 5)


@pytest.mark.usefixtures("users_files")
def test_the_documented_python_commands():
    quick = {"backends": ["interpreter"], "known": ["none"], "jobs": 1}
    swept = tridiff.sweep(ops=["xor"], types=["int8"], out="swept", **quick)
    assert (swept.passed, bool(swept), len(swept.json["rows"]) > 0) == (True, True, True)
    (finding,) = tridiff.reduce(tridiff.load("failing/negate-zero.json"), "reduced", **quick).findings
    facts = (
        finding.id,
        finding.kind,
        finding.backend,
        finding.status,
        finding.count,
        finding.blame,
        finding.statements,
    )
    assert facts == ("interpreter-7f3f8e3b", "wrong-result", "interpreter", "new", 1, "interpreter", 2)
    assert (finding.standing, finding.change, finding.title) == (None, None, finding.json["title"])
    assert finding.case().text() == tridiff.load(finding.dir).text()
    own = {
        "own": ["cases/version-2.json"],
        "suites": ["none"],
        "min_cases": 1,
        "allow_same": True,
        "fail_on": ["skips"],
    }
    assert tridiff.gate(
        sys.executable, sys.executable, candidate_env={"DISABLE_LLVM_OPT": "1"}, out="g", **own, **quick
    )
    merged = tridiff.merge("shard-1", "shard-2", out="merged", jobs=1)
    assert (merged.passed, merged.cases, merged.invalid, merged.seed, merged.device) == (False, 12, 0, 7, None)
    read = tridiff.read_results("merged")
    assert (read.executions, read.exact_share, read.backends) == (
        merged.executions,
        merged.exact_share,
        ["interpreter"],
    )
    assert (read.seconds > 0, {finding.standing for finding in read.findings}) == (True, {"new"})


@pytest.mark.usefixtures("users_files")
def test_the_documented_python_cases():
    made = tridiff.generate(1, index=0, profile="default", input_sets=2, arch="sm_90")
    made.save("made.json")
    assert tridiff.Case.parse(made.text()).text() == tridiff.Case.load("made.json").text()
    case = tridiff.load("cases/version-2.json")
    assert (tuple(case.grid), list(case.params), case.input_sets) == ((1, 1, 1), ["in0", "out0", "n0"], 1)
    assert (case.options["num_warps"], case.note, "def kernel(" in case.source()) == (4, "an example", True)
    wrong = tridiff.load("failing/negate-zero.json")
    result = tridiff.run(wrong, backends=["interpreter"], toolchain=None, arch=None, known=["known"])
    (failure,) = result.failures
    assert (result.passed, result.backends, result.skips) == (False, ["interpreter"], [])
    assert (failure.backend, failure.kind, failure.known) == ("interpreter", "wrong-result", "by-pattern")
    assert "0x80000000" in failure.explanation
    assert (issubclass(tridiff.BadInput, ValueError), issubclass(tridiff.CannotTest, RuntimeError)) == (True, True)
