"""The Ascend backends, with the real triton-ascend that ./dev has put in build/ascend; and conform."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KNOWN = ROOT / "corpus" / "known"
PYTHON = ROOT / "build" / "ascend" / "bin" / "python"
COMPILING = ["--toolchain", PYTHON, "--backend", "ascend-compile"]

needs_fork = pytest.mark.skipif(not PYTHON.exists(), reason="./dev test installs triton-ascend, given Python 3.11")


@needs_fork
def test_doctor_recognizes_the_fork_and_says_what_has_not_run(cli):
    result = cli("doctor", "--toolchain", PYTHON, "--backend", "ascend", "--backend", "cuda-compile")
    if "ascend        ready" in result.stdout:
        pytest.skip("this machine has an NPU")
    assert result.returncode == 3
    for words in ("Triton 3.2.0+ascend", "bishengir-compile 1.2.0", "has not been run on Ascend hardware"):
        assert words in result.stdout
    assert re.search(r"cuda-compile +not ready: .* is triton-ascend", result.stdout)


def test_upstream_is_not_taken_for_the_fork(cli):
    result = cli("fuzz", "--arch", "Ascend910B4")
    assert (result.returncode, "is not triton-ascend" in result.stderr) == (2, True)


@needs_fork
@pytest.mark.parametrize(
    ("chip", "cases", "seed", "skips", "failures"),
    [
        (
            *("Ascend910B4", 12, 9, {"ascend-compile: out of resources": 1, "interpreter: lacks an op": 3}),
            {
                ("ascend-compile", "Cannot destroy a value that still has uses"): 1,
                ("ascend-compile", "expected offsets to be non-negative"): 1,
                ("ascend-compile", "Only reduce or reduce with index are supported"): 1,
                ("interpreter", "stray-write"): 1,
            },
        ),
        ("Ascend910_9589", 4, 2, {}, {("interpreter", "stray-write"): 1}),
    ],
)
def test_generated_kernels_fail_only_as_listed(cli, tally, chip, cases, seed, skips, failures):
    result = cli(
        *("fuzz", *COMPILING, "--backend", "interpreter", "--arch", chip, "--cases", cases, "--seed", seed),
        *("--input-sets", 1, "--known", "none", "--triage-share", 0, "--json"),
    )
    assert result.returncode in (0, 1), result.stderr
    summary = json.loads(result.stdout)
    assert (summary["cases"], summary["invalid"]) == (cases, 0)
    assert (summary["skips"], tally(summary, failures)) == (skips, failures)
    assert summary["executions"] > 0


@needs_fork
@pytest.mark.parametrize(("backend", "kind"), [("ascend-compile", "compile-crash"), ("ascend-cpu", "wrong-result")])
def test_the_known_issues_still_fail_as_they_say(cli, backend, kind):
    files = sorted(KNOWN.glob("ascend-*/known-issue.json"))
    issues = [file.parent for file in files if json.loads(file.read_text())["kind"] == kind]
    known = [word for issue in issues for word in ("--known", issue)]
    result = cli("run", *issues, "--toolchain", PYTHON, "--backend", backend, *known, "--json")
    assert result.stdout, result.stderr
    findings = sorted((each["id"], each["status"]) for each in json.loads(result.stdout)["findings"])
    assert findings == [(issue.name, "known") for issue in issues]


@needs_fork
def test_a_crash_is_blamed_on_its_stage_and_its_script_shows_it(cli, tmp_path):
    issue = KNOWN / "ascend-load-other-tile"
    result = cli("reduce", issue, *COMPILING, "--known", "none", "--time", "0.1s", "--out", "found", "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert finding["blame"] == "triton-adapter-opt"
    script = tmp_path / "found" / "repro.py"
    assert subprocess.run([PYTHON, script], capture_output=True).returncode == 1
    script.write_text(re.sub(r", other=\w+", "", script.read_text()))
    assert subprocess.run([PYTHON, script], capture_output=True).returncode == 0


@needs_fork
def test_a_gate_sees_a_bishengir_that_got_worse(cli, cast_file, tmp_path):
    (real,) = PYTHON.parents[1].glob("lib/*/site-packages/ascendnpuir/bin/bishengir-compile")
    worse = tmp_path / "bin" / "bishengir-compile"
    worse.parent.mkdir()
    worse.write_text(
        f'#!/bin/bash\ngrep -qs bf16 -- "$1" && echo "LLVM ERROR: planted" >&2 && exit 1\nexec "{real}" "$@"\n'
    )
    worse.chmod(0o755)
    result = cli(
        *("gate", cast_file(to="bf16"), cast_file(to="fp16"), "--baseline", PYTHON, "--candidate", PYTHON),
        *("--candidate-env", f"PATH={worse.parent}:{os.environ['PATH']}", "--backend", "ascend-compile"),
        *("--suite", "none", "--known", "none", "--min-cases", 1, "--jobs", 1, "--reduce-time", "0.1s"),
    )
    assert result.returncode == 1, result.stderr
    assert "LLVM ERROR: planted" in result.stdout


def in_the_fork(program, tmp_path):
    """What the program prints, with the workers' modules at hand."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "backends" / "workers"), "TMPDIR": str(tmp_path)}
    result = subprocess.run([PYTHON, "-B", "-c", program], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


@needs_fork
def test_a_tuning_that_a_later_fork_has_dropped_is_probed(cli, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from triton.backends.ascend.compiler import NPUOptions\n"
        "del NPUOptions.__dataclass_fields__['enable_linearize']\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = cli("doctor", "--toolchain", PYTHON, "--backend", "ascend")
    assert re.findall(r"tuning\.\w+", result.stdout) == ["tuning.enable_linearize"]


@needs_fork
def test_the_forks_own_tools_come_first_and_get_its_environment(tmp_path):
    own = tmp_path / "backends" / "ascend" / "bishengir" / "bin" / "bishengir-compile"
    own.parent.mkdir(parents=True)
    own.write_text('#!/bin/sh\necho "9.9.9 $GIVEN"\n')
    own.chmod(0o755)
    program = f"""
import ascend, subprocess, triton
triton.__path__[0] = {str(tmp_path)!r}
ascend.find_tools()
ascend.watch_tools(launching=True)
print(ascend.bishengir_version())
print(subprocess.run([{str(own)!r}, "-o", "out"], env={{"GIVEN": "by the fork"}}).stdout.decode(), end="")
"""
    assert in_the_fork(program, tmp_path) == ["9.9.9", "9.9.9 by the fork"]


@needs_fork
def test_a_launch_without_hivmc_gets_no_stand_in_binary(tmp_path):
    program = """
import ascend, kernels, stages, types
ascend.compile_for("Ascend910B4")
ascend.watch_tools(launching=True)
try:
    print(*dict(stages.run(kernels.WARM_UP)))
except Exception as error:
    ascend.report(types.SimpleNamespace(send=lambda status, text: print(status, "hivmc" in text)), error)
"""
    assert in_the_fork(program, tmp_path) == ["unusable True"]


def test_the_stages_are_driven_with_the_api_of_triton_3_6_too(tmp_path):
    program = (
        "import adapter, kernels, stages; adapter.compile_for('cuda', 90)\nprint(*next(stages.run(kernels.WARM_UP)))"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT / "backends" / "workers"), "TMPDIR": str(tmp_path)}
    result = subprocess.run([sys.executable, "-B", "-c", program], env=environment, capture_output=True, text=True)
    assert result.stdout.startswith("ttir "), result.stderr
    assert "tt.store" in result.stdout


@needs_fork
def test_linalg_on_the_host_conforms(cli):
    result = cli("conform", "--backend", "ascend-cpu", "--toolchain", PYTHON)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ok     replaces the process after a hang" in result.stdout


def test_conform_fails_on_a_backend_that_hides_a_missing_write(cli, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from triton._C.libtriton import interpreter\n"
        "store = interpreter.store\n"
        "interpreter.store = lambda pointers, values, mask: store(pointers, values, mask | True)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = cli("conform", "--backend", "interpreter")
    assert result.returncode == 1, result.stderr
    failed = re.findall(r"^FAILED ([\w ]*\w)", result.stdout, re.MULTILINE)
    assert failed == ["notices a missing write", "notices a launch that writes nothing"]
