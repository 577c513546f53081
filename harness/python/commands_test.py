"""The module's commands, its arrays, its pytest helper and its stubs."""

import ast
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tridiff

QUICK = {"backends": ["interpreter"], "known": "none", "jobs": 1}


@pytest.fixture(scope="module")
def runner():
    with tridiff.Runner(["interpreter"]) as workers:
        yield workers


def test_arrays_go_in_and_come_out(runner, cast_file):
    values = np.array([0x3F800000, 0x3F80C000], np.uint32).view(np.float32)
    case = tridiff.load(cast_file()).with_inputs({"in0": values[:1]}, {"in0": values[1:]})
    np.testing.assert_array_equal(case.inputs(1)["in0"], values[1:], strict=True)
    assert [case.expected(n)["out0"].tolist() for n in range(2)] == [[0x3F80], [0x3F81]]
    result = runner.run(case)
    assert not result.passed
    np.testing.assert_array_equal(result.outputs("interpreter", 1)["out0"], np.array([0x3F80], np.uint16), strict=True)
    with pytest.raises(tridiff.BadInput, match="cuda did not run input set 0"):
        result.outputs("cuda")


@pytest.mark.parametrize("profile", ["default", "fp8", "overflow", "atomics", "dots", "gluon"])
def test_a_cases_own_inputs_give_the_same_case(profile):
    for index in range(10):
        case = tridiff.generate(1, index, profile, input_sets=2)
        assert case.with_inputs(case.inputs(0), case.inputs(1)).text() == case.text()


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([{"in0": np.ones(1)}], "takes an array of float32, not of float64"),
        ([{"in0": np.ones(2, np.float32)}], "in0 has 1 elements, not 2"),
        ([{"out0": np.ones(1, np.int32)}], r"no input 'out0'; its inputs are \['in0'\]"),
        ([], "input set"),
    ],
)
def test_inputs_are_never_converted_or_guessed(cast_file, inputs, cause):
    with pytest.raises(tridiff.BadInput, match=cause):
        tridiff.load(cast_file(to="int32")).with_inputs(*inputs)


def test_a_result_that_the_model_leaves_open_is_masked(cast_file):
    case = tridiff.load(cast_file(to="int32")).with_inputs({"in0": np.float32([2.5])}, {"in0": np.float32([np.inf])})
    assert [case.expected(n)["out0"].tolist() for n in range(2)] == [[2], [None]]


def test_fuzz_then_read_and_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tridiff.toml").write_text("not read")
    out = os.fsdecode(b"-\xff out")
    lines = []
    summary = tridiff.fuzz(cases=3, seed=1, profile="fp8", triage_share=0, out=out, progress=lines.append, **QUICK)
    assert (bool(summary), summary.cases, summary.seed, summary.device) == (False, 3, 1, None)
    assert "with seed 1" in lines[0]
    stored = tridiff.read_results(out)
    assert not (tmp_path / out / "report").exists()
    assert (stored.passed, stored.cases) == (False, 3)
    assert {(f.id, f.dir, f.standing) for f in stored.findings} == {(f.id, f.dir, "new") for f in summary.findings}
    assert "def kernel" in stored.findings[0].case().source()
    assert {f.id for f in tridiff.merge(out, out="all").findings} == {f.id for f in stored.findings}
    assert "not triaged" in tridiff.report(out).read_text()


def test_reduce_takes_a_case(cast_file, tmp_path):
    (finding,) = tridiff.reduce(tridiff.load(cast_file("3f80c000")), tmp_path / "small", **QUICK).findings
    assert (finding.blame, finding.dir) == ("interpreter", tmp_path / "small")
    assert "bfloat16" in finding.case().source()
    assert (finding.dir / "evidence.json").exists()


def test_gate(cast_file, tmp_path):
    options = {"suites": ["none"], "min_cases": 1, "out": tmp_path / "gate", **QUICK}
    case = tridiff.load(cast_file())
    with pytest.raises(tridiff.CannotTest, match="allow-same"):
        tridiff.gate(sys.executable, sys.executable, case, **options)
    verdict = tridiff.gate(sys.executable, sys.executable, case, allow_same=True, **options)
    assert (verdict.passed, verdict.cases, verdict.json["verdict"]) == (True, 1, "pass")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tridiff.fuzz(time="soon"), "--time takes a duration"),
        (lambda: tridiff.fuzz(sead=1), "--sead"),
        (lambda: tridiff.fuzz(backends=[]), "backends is empty"),
        (lambda: tridiff.sweep(ops=["frobnicate"]), "no op 'frobnicate'"),
        (lambda: tridiff.read_results("absent"), "absent"),
    ],
)
def test_a_commands_errors_are_exceptions(call, cause):
    with pytest.raises(tridiff.BadInput, match=cause):
        call()


def start(script, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [sys.executable, "-uc", "import sys, tridiff\n" + script]
    return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_campaign_ends_with_its_python(tmp_path, number):
    with start(f"tridiff.fuzz(time='1h', triage_share=0, progress=print, **{QUICK})", tmp_path) as python:
        wait_until(lambda: b"cases" in python.stdout.readline())
        (campaign,) = Path(f"/proc/{python.pid}/task/{python.pid}/children").read_text().split()
        python.send_signal(number)
        assert (b"KeyboardInterrupt" in python.stderr.read()) == (number == signal.SIGINT)
    wait_until(lambda: not is_running(campaign))
    assert tridiff.read_results(tmp_path / "tridiff-out").json["campaigns"][0]["finished"] is False


def test_run_answers_ctrl_c(cast_file, tmp_path):
    # Its own workers are stopped once they have passed their self-test, so that only Ctrl-C can end the call.
    script = f"""
import os, pathlib, signal, threading
with tridiff.Runner(["interpreter"]) as runner:
    case = tridiff.load({str(cast_file())!r})
    def below(pid):
        lists = pathlib.Path(f"/proc/{{pid}}/task").glob("*/children")
        children = [int(n) for file in lists for n in file.read_text().split()]
        return children + [n for child in children for n in below(child)]
    workers = below(os.getpid())
    for pid in workers:
        os.kill(pid, signal.SIGSTOP)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        runner.run(case)
    except KeyboardInterrupt:
        print("interrupted")
    for pid in set(workers) & set(below(os.getpid())):
        os.kill(pid, signal.SIGCONT)
    print(runner.run(case).passed)
"""
    with start(script, tmp_path) as python:
        assert python.communicate(timeout=120) == (b"interrupted\nTrue\n", b"")


def test_the_pytest_helper(cast_file, tmp_path):
    (tmp_path / "cases").mkdir()
    for name, word in [("right", "3f800000"), ("wrong", "3f80c000")]:
        cast_file(word).rename(tmp_path / "cases" / f"{name}.json")
    issue = Path(sys.prefix, "share/tridiff/known/interpreter-bf16-truncation")
    (tmp_path / "known").mkdir()
    (tmp_path / "known" / issue.name).symlink_to(issue)
    (tmp_path / "test_it.py").write_text(
        "from tridiff.testing import replay\n"
        "test_plain = replay('cases', backends=['interpreter'])\n"
        "test_known = replay('cases', backends=['interpreter'], known=['known'])\n"
        "test_broken = replay('cases/right.json', toolchain='absent')\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-v"], cwd=tmp_path, capture_output=True, text=True)
    assert [line.split()[:2] for line in done.stdout.splitlines() if line.startswith("test_it.py::")] == [
        ["test_it.py::test_plain[right]", "PASSED"],
        ["test_it.py::test_plain[wrong]", "FAILED"],
        ["test_it.py::test_known[right]", "PASSED"],
        ["test_it.py::test_known[wrong]", "XFAIL"],
        ["test_it.py::test_broken[right]", "FAILED"],
    ]
    assert "0x3f81" in done.stdout


def test_the_stubs_name_all_that_the_module_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def declared(node):
        return {each.name: each for each in node.body if isinstance(each, ast.ClassDef | ast.FunctionDef)}

    stubs = declared(ast.parse(Path(tridiff.__file__).with_name("_native.pyi").read_text()))
    assert public(stubs) == public(vars(tridiff._native))
    for name, node in stubs.items():
        if isinstance(node, ast.ClassDef):
            assert public(declared(node)) == public(vars(getattr(tridiff._native, name)))


def test_importing_needs_no_other_package():
    script = "import sys, tridiff; print({'numpy', 'pytest', 'triton'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout == b"set()\n"
