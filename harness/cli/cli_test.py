"""The executable as a user meets it: output, messages and exit status."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def assert_refused(result, status, *words):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    (message,) = result.stderr.splitlines()
    assert message.startswith("tridiff: ")
    for word in words:
        assert word in message


def test_gen_depends_only_on_seed_and_index(cli, tmp_path):
    assert cli("gen", "--seed", 5, "--out", "a case.json").returncode == 0
    text = (tmp_path / "a case.json").read_text()
    assert cli("gen", "--seed", 5).stdout == text
    assert json.loads(cli("gen", "--seed", 5, "--index", 1).stdout)["body"] != json.loads(text)["body"]


def test_show_prints_python_for_a_file_or_a_findings_folder(cli, cast_file, tmp_path):
    cast_file().rename(tmp_path / "case.json")
    source = cli("show", "case.json").stdout
    assert [node.name for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)] == ["kernel"]
    assert ".to(tl.bfloat16)" in source
    assert cli("show", ".").stdout == source


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate"], "frobnicate"),
        (["gen"], "--seed"),
        (["gen", "--seed", "-1"], "whole number"),
        (["gen", "--seed", "1", "--profile", "fp9"], "fp9"),
        (["gen", "--seed", "1", "--arch", "hopper"], "hopper"),
        (["fuzz", "--time", "soon"], "duration"),
        (["fuzz", "--backend", "tpu"], "unknown backend 'tpu'"),
        (["show", "absent.json"], "cannot read absent.json"),
        (["run", "."], "no case file"),
    ],
)
def test_bad_usage(cli, arguments, cause):
    assert_refused(cli(*arguments), 2, cause)


DAMAGE = {
    "empty": (lambda text: "", "JSON"),
    "truncated": (lambda text: text[: len(text) // 2], "not complete"),
    "other-json": (lambda text: '{"cases": 1}', "tridiff-case"),
    "newer": (lambda text: text.replace('"version": 1', '"version": 99, "novelty": 1'), "upgrade tridiff"),
    "unknown-op": (lambda text: text.replace('"cast"', '"caste"'), "caste"),
    "unknown-key": (lambda text: text.replace('"grid"', '"gird"'), "gird"),
    "undefined-value": (lambda text: text.replace('["x"]', '["z"]'), "'z' is not defined"),
    "wrong-type": (lambda text: text.replace("x: fp32", "x: int32"), "int32"),
    "huge-buffer": (lambda text: text.replace('"size": 1}]', '"size": 1000000000000}]'), "buffer"),
}


@pytest.mark.parametrize("command", ["show", "run", "reduce"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_case_file_is_refused(cli, cast_file, command, damage):
    edit, cause = DAMAGE[damage]
    path = cast_file()
    path.write_text(edit(path.read_text()))
    assert_refused(cli(command, path.name), 2, path.name, cause)


def test_an_oversized_case_file_is_refused(cli, cast_file):
    path = cast_file()
    os.truncate(path, 65 << 20)
    assert_refused(cli("run", path.name), 2, path.name, "too large", "64 MiB")


def test_a_case_with_undefined_behaviour_is_refused(cli, cast_file):
    path = cast_file()
    path.write_text(path.read_text().replace('"buffer": 0', '"buffer": 0, "offset": 1'))
    assert_refused(cli("run", path.name), 2, path.name, "outside")


@pytest.mark.parametrize("command", ["fuzz", "doctor"])
def test_a_python_without_triton(cli, bare_python, command):
    assert_refused(cli(command, "--toolchain", bare_python), 3, str(bare_python), "cannot import triton")


def test_a_toolchain_that_does_not_exist(cli, cast_file):
    assert_refused(cli("run", cast_file(), "--toolchain", "./absent"), 3, "cannot start ./absent")


@pytest.mark.usefixtures("without_gpu")
def test_cuda_without_a_gpu(cli):
    assert_refused(cli("fuzz", "--backend", "cuda"), 3, "the backend cuda is not available", "tridiff doctor")
    assert cli("report", "tridiff-out", "--check").returncode == 3


def test_an_output_that_cannot_be_written(cli):
    assert_refused(cli("gen", "--seed", 1, "--out", "absent/case.json"), 3, "cannot write absent/case.json")


def test_doctor_finds_the_toolchain_beside_tridiff(cli):
    result = cli("doctor", "--backend", "interpreter")
    assert result.returncode == 0, result.stderr
    assert str(Path(sys.executable).with_name("python")) in result.stdout
    assert "interpreter   ready" in result.stdout


def test_run_of_a_passing_case(cli, cast_file):
    result = cli("run", cast_file(), "--backend", "interpreter")
    assert result.returncode == 0, result.stderr
    assert "on interpreter: passes" in result.stdout


def test_run_of_a_failing_case_shows_both_results(cli, cast_file):
    result = cli("run", cast_file("3f80c000"), "--backend", "interpreter", "--known", "none")
    assert result.returncode == 1, result.stderr
    assert "0x3f81 (1.0078125)" in result.stdout
    assert "0x3f80 (1.0)" in result.stdout


def test_a_case_that_nothing_ran_is_not_a_pass(cli, cast_file):
    result = cli("run", cast_file(to="fp8e4b8"), "--backend", "cuda-compile")
    assert result.returncode == 3
    assert "No backend could run" in result.stdout


def test_reduce_leaves_a_reproducer_that_fails(cli, cast_file, tmp_path):
    result = cli("reduce", cast_file("3f80c000"), "--backend", "interpreter", "--known", "none", "--json")
    assert result.returncode == 1, result.stderr
    (finding,) = json.loads(result.stdout)["findings"]
    assert (finding["kind"], finding["backend"], finding["status"]) == ("wrong-result", "interpreter", "new")
    repro = subprocess.run([sys.executable, tmp_path / finding["dir"] / "repro.py"], capture_output=True, text=True)
    assert repro.returncode == 1
    assert "Traceback" not in repro.stderr


def test_a_reproducer_says_that_it_needs_a_gpu(cli, tmp_path):
    case = Path(__file__).parents[2] / "corpus/known/negative-other"
    assert cli("reduce", case, "--backend", "cuda-sim", "--known", "none", "--out", "bug").returncode == 1
    (tmp_path / "bug/torch.py").write_text("class cuda:\n    is_available = lambda: False\n")
    repro = subprocess.run([sys.executable, tmp_path / "bug/repro.py"], capture_output=True, text=True)
    assert (repro.returncode, repro.stderr) == (125, "")
    assert "needs an NVIDIA GPU" in repro.stdout


@pytest.mark.usefixtures("without_gpu")
def test_fuzz_without_a_gpu_says_so_and_keeps_stdout_for_json(cli, tmp_path):
    result = cli("fuzz", "--cases", 4, "--seed", 1, "--triage-share", 0, "--json")
    summary = json.loads(result.stdout)
    assert result.returncode == any(finding["status"] == "new" for finding in summary["findings"])
    assert (summary["cases"], summary["invalid"], summary["device"]) == (4, 0, None)
    assert summary["backends"] == ["cuda-sim", "interpreter"]
    assert summary["simulated"] == "sm_90"
    assert summary["executions"] > 0
    assert "no device" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["tridiff-out"]
