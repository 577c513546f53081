"""Status 0 needs evidence: something was run and judged, and nothing that failed is unexplained."""

import subprocess
import time

import pytest
from planting import MARK, Plant, write_cases, xor_case

every_command = pytest.mark.parametrize("command", ["fuzz", "run", "sweep", "gate"])
BOTH = ["interpreter", "cuda-compile"]


def on_both_sides(command, toolchain):
    """For a gate the baseline has the plants too, so that they are no regression."""
    return {"python": toolchain.python} | ({"baseline": toolchain.python} if command == "gate" else {})


def allow_same(command):
    return ["--allow-same"] if command == "gate" else []


@every_command
@pytest.mark.parametrize("backends", [["interpreter"], BOTH], ids=["all skipped", "only compiled"])
def test_nothing_judged_is_no_pass(commands, command, backends):
    toolchain = commands.toolchain(Plant("interpreter", "unimplemented"))
    commands(command, *allow_same(command), **on_both_sides(command, toolchain), backends=backends, status=3)
    assert toolchain.fired > 0
    commands.report(status=3)


@every_command
def test_compiling_is_enough_if_nothing_else_was_asked_for(commands, command):
    commands(command, *allow_same(command), backends=["cuda-compile"], status=0)
    commands.report(status=0)


@every_command
def test_a_broken_toolchain_leaves_no_earlier_pass_standing(commands, command):
    commands(command, *allow_same(command), status=0)
    commands.report(status=0)
    toolchain = commands.toolchain(Plant("interpreter", "exception", self_test=True))
    commands(command, python=toolchain.python, status=3)
    commands.report(status=3)


@every_command
def test_a_run_without_triton_is_stored(commands, command, bare_python):
    commands(command, python=bare_python, status=3)
    commands.report(status=3)


@every_command
def test_a_run_that_is_killed_while_it_starts_is_stored(commands, command, tmp_path):
    slow = tmp_path / "slow-python"
    slow.write_text(f'#!/bin/sh\ntouch "{tmp_path}/started"\nexec sleep 120\n')
    slow.chmod(0o755)
    with subprocess.Popen(commands.line(command, python=slow), cwd=tmp_path) as process:
        while not (tmp_path / "started").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    commands.report(status=3)


@pytest.mark.parametrize(
    ("command", "kind"),
    [("fuzz", "upgrade-and-kill"), ("gate", "upgrade-and-kill"), *((name, "upgrade") for name in ("run", "sweep"))],
)
def test_a_toolchain_that_changes_during_a_run_is_no_pass(commands, command, kind):
    toolchain = commands.toolchain(Plant("interpreter", kind, rate=0, calls=(1 if command == "sweep" else 2,)))
    done = commands.run(commands.line(command, python=toolchain.python), 3)
    assert (toolchain.fired, "changed" in done.stderr + done.stdout) == (1, True)
    commands.report(status=3)


def test_run_fails_on_a_known_issue(commands):
    issue = commands.released("known") / "by-pattern"
    (finding,) = commands("run", cases=issue, known=issue, out=None, status=1)["findings"]
    assert (finding["id"], finding["status"]) == ("by-pattern", "known")


def test_run_fails_on_the_undefined_behaviour_of_a_captured_kernel(commands):
    kernel = "def by_zero(x, out):\n    tl.store(out, 7 // tl.load(x))\n"
    cases = commands.capture(kernel, "Tensor(np.zeros(1, np.int32)), Tensor(np.zeros(1, np.int32))")
    done = commands.run(commands.line("run", cases=cases, out=None), 1)
    assert "undefined behaviour" in done.stdout + done.stderr


def test_run_cannot_pass_a_captured_kernel_that_the_model_cannot_judge(commands):
    kernel = "def own_combiner(x, out):\n    tl.store(out, tl.reduce(tl.load(x + tl.arange(0, 8)), 0, mean))\n"
    kernel += "@triton.jit\ndef mean(a, b):\n    return (a + b) // 2\n"
    cases = commands.capture(kernel, "Tensor(np.arange(8, dtype=np.int32)), Tensor(np.zeros(1, np.int32))")
    assert "unjudged" in next(cases.iterdir()).read_text()
    commands("run", "--trust-source", "cases", cases=cases, backends=BOTH, out=None, status=3)


def test_the_exact_share_counts_only_kernels_that_ran(commands, tmp_path):
    inexact = {
        "format": "tridiff-case",
        "version": 2,
        "buffers": [{"type": "fp32", "size": 1}] * 2,
        "params": [{"name": name, "type": "*fp32", "buffer": i} for i, name in enumerate(["x", "out"])],
        "body": [
            {"let": ["loaded: fp32"], "op": "load", "args": ["x"]},
            {"let": ["result: fp32"], "op": "exp", "args": ["loaded"]},
            {"op": "store", "args": ["out", "result"]},
        ],
        "inputs": [{"scalars": {}, "buffers": ["3fc00000", None]}],
    }
    cases = write_cases(tmp_path / "mixed", xor_case(), inexact)
    toolchain = commands.toolchain(Plant("interpreter", "unimplemented", only=MARK))
    summary = commands("run", cases=cases, python=toolchain.python, out=None, status=(0, 3))
    assert (summary["executions"], summary["exact_share"]) == (1, 0)
