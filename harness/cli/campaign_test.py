"""Campaigns and their findings, end to end on Triton 3.6.0."""

import contextlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

CORPUS = Path(__file__).parents[2] / "corpus"
TRIDIFF = Path(sys.executable).with_name("tridiff")
CAMPAIGN = ["fuzz", "--backend", "interpreter", "--seed", 3, "--cases", 12, "--input-sets", 1, "--json"]


def run_script(folder, python=sys.executable):
    return subprocess.run([python, folder / "repro.py"], capture_output=True, text=True, timeout=600)


def stored(out):
    with contextlib.closing(sqlite3.connect(out / "results.db")) as database:
        return database.execute("SELECT id, count, dir FROM findings ORDER BY id").fetchall()


def findings_of(result, status):
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)["findings"]


def test_a_campaign_reports_its_findings_until_they_are_adopted(cli, tmp_path):
    result = cli(*CAMPAIGN, "--known", "none", "--jobs", 1, "--out", "one")
    findings = findings_of(result, 1)
    summary = json.loads(result.stdout)
    assert (summary["cases"], summary["invalid"]) == (12, 0)
    assert {"executions", "seconds", "exact_share"} <= summary.keys()
    for finding in findings:
        assert {"id", "title", "kind", "count", "statements"} <= finding.keys()
        assert (finding["backend"], finding["status"], finding["blame"]) == ("interpreter", "new", "interpreter")
        report = "limitation.txt" if finding.get("limitation") else "issue.md"
        files = {path.name for path in (tmp_path / finding["dir"]).iterdir()}
        assert files - {"log.txt", report} == {
            "case.json",
            "original.json",
            "evidence.json",
            "known-issue.json",
            "repro.py",
            "test_kernel.py",
        }
        assert report in files
    assert stored(tmp_path / "one") == sorted((f["id"], f["count"], f"findings/{f['id']}") for f in findings)
    assert {path.name for path in (tmp_path / "one" / "findings").iterdir()} == {f["id"] for f in findings}

    parallel = findings_of(cli(*CAMPAIGN, "--known", "none", "--jobs", 3, "--out", "three"), 1)
    assert {f["id"] for f in parallel} == {f["id"] for f in findings}

    for finding in findings:
        assert cli("adopt", finding["dir"], "--into", "mine").returncode == 0
    assert cli("adopt", findings[0]["dir"], "--into", "mine").returncode == 2
    again = findings_of(cli(*CAMPAIGN, "--known", "mine", "--out", "again"), 0)
    assert {f["status"] for f in again} == {"known"}


@pytest.mark.parametrize(
    ("issue", "backend", "kind"),
    [
        ("interpreter-fma", "interpreter", "wrong-result"),
        ("interpreter-invert-unsigned", "interpreter", "fault"),
        ("interpreter-fold-missed-trap", "interpreter", "overflow-check"),
        ("interpreter-atomic-fp64-old-value", "interpreter", "atomic-order"),
        ("e4b15-small-tile", "cuda-compile", "compile-crash"),
    ],
)
def test_a_script_shows_its_bug_or_cannot_tell(cli, tmp_path, bare_python, issue, backend, kind):
    result = cli("reduce", CORPUS / "known" / issue, "--backend", backend, "--known", "none", "--json")
    (finding,) = findings_of(result, 1)
    assert finding["kind"] == kind
    shown = run_script(tmp_path / finding["dir"])
    assert (shown.returncode, shown.stderr) == (1, ""), shown.stdout
    assert run_script(tmp_path / finding["dir"], bare_python).returncode == 125


def test_a_script_for_an_atomic_order_passes_once_the_old_value_is_right(cli, tmp_path):
    case = CORPUS / "known" / "interpreter-atomic-fp64-old-value"
    assert cli("reduce", case, "--backend", "interpreter", "--out", "found").returncode == 0
    script = tmp_path / "found" / "repro.py"
    # The cell is below the operand, so a load does what the atomic should.
    script.write_text(re.sub(r"tl\.atomic_min\((\w+), .*", r"tl.load(\1)", script.read_text()))
    assert run_script(script.parent).returncode == 0


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("tl.device_assert(False, {expected})", 0),
        ("tl.device_assert(False, 'another check')", 1),
        ("assert False, 'not a check of the kernel'", 125),
    ],
)
def test_a_script_for_a_missed_trap_tells_assertions_apart(missed_trap_script, tmp_path, statement, status):
    statement = statement.format(expected=re.search(r'"\w+ overflow detected[^"]*"', missed_trap_script)[0])
    head, kernel = missed_trap_script.split("def kernel(")
    (tmp_path / "repro.py").write_text(head + "def kernel(" + kernel.replace("\n", f"\n    {statement}\n", 1))
    result = run_script(tmp_path)
    assert result.returncode == status, result.stdout


@pytest.fixture(scope="module")
def missed_trap_script(tmp_path_factory):
    out = tmp_path_factory.mktemp("trap")
    case = CORPUS / "known" / "interpreter-fold-missed-trap"
    subprocess.run([TRIDIFF, "reduce", case, "--backend", "interpreter", "--out", out], capture_output=True, check=True)
    return (out / "repro.py").read_text()


def test_a_script_gives_a_sparse_buffer_its_far_end(cli, cast_file, tmp_path):
    path = cast_file("3f80c000")
    case = json.loads(path.read_text())
    case["params"][0]["offset"] = -(2**31)
    case["body"][0]["args"] = ["far"]
    case["body"].insert(0, {"let": ["far: *fp32"], "op": "addptr", "args": ["in", f"{2**31}: int64"]})
    path.write_text(json.dumps(case))
    cli("reduce", path, "--backend", "interpreter", "--known", "none", "--time", "0.001s", "--out", "out")
    assert "at_far_end(in0, 2147483648)" in (tmp_path / "out" / "repro.py").read_text()
    result = run_script(tmp_path / "out")
    assert (result.returncode, "0x3f80" in result.stdout) == (1, True), result.stdout


def processes_with(variable):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if variable.encode() in environment.read_bytes():
                found.append(environment.parent.name)
    return found


def test_ctrl_c_leaves_everything_stored_and_nothing_running(tmp_path):
    scratch, out = tmp_path / "scratch", tmp_path / "out"
    scratch.mkdir()
    command = [TRIDIFF, "fuzz", "--backend", "interpreter", "--known", "none", "--seed", "1", "--out", out, "--json"]
    environment = dict(os.environ, TMPDIR=str(scratch))
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            while not any(out.glob("findings/*/case.json")):
                assert process.poll() is None
                time.sleep(0.05)
            assert len(processes_with(f"TMPDIR={scratch}")) > 1
            process.send_signal(signal.SIGINT)  # `timeout` sends it to the process, and then to its group
            time.sleep(0.01)
            os.killpg(process.pid, signal.SIGINT)
            findings = json.loads(process.communicate(timeout=30)[0])["findings"]
        finally:
            process.kill()
    assert process.returncode == 1
    assert [row[:2] for row in stored(out)] == sorted((f["id"], f["count"]) for f in findings)
    assert all((Path(finding["dir"]) / "case.json").exists() for finding in findings)
    assert processes_with(f"TMPDIR={scratch}") == []
    assert list(scratch.iterdir()) == []


@pytest.fixture(scope="module", params=["cuda", "cuda-jit"])
def device(request):
    doctor = subprocess.run([TRIDIFF, "doctor", "--backend", request.param], capture_output=True, text=True)
    if doctor.returncode != 0:
        pytest.skip(" ".join(doctor.stdout.partition("not ready:")[2].split()) or doctor.stderr)
    return request.param


def test_recorded_cases_pass_on_a_device(cli, device):
    sample = sorted((CORPUS / "recorded").glob("*.json"))[::20]
    result = cli("run", *sample, "--backend", device, "--json")
    findings_of(result, 0)
    assert json.loads(result.stdout)["executions"] >= len(sample) > 0


def test_a_known_issue_is_found_on_a_device(cli, device):
    case = CORPUS / "known" / "negate-zero"
    (new,) = findings_of(cli("run", case, "--backend", device, "--known", "none", "--json"), 1)
    assert (new["kind"], new["backend"]) == ("wrong-result", device)
    (known,) = findings_of(cli("run", case, "--backend", device, "--known", case, "--json"), 1)
    assert known["status"] == "known"
