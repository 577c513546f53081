"""`tridiff capture`, and the other commands on what it saves, with the real Triton's interpreter and compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HELPERS = """
import triton
import triton.language as tl

STEP = tl.constexpr(3)


@triton.jit
def kernel(x):
    return x + STEP
"""

SCRIPT = """
import contextlib, os, sys
sys.path.insert(0, {here!r})
import numpy as np, triton, triton.language as tl
import helpers
from host_tensors import Tensor

def tensor(array, dtype=tl.int32):
    return Tensor(array, dtype)

def numbers(count=64):
    return tensor(np.arange(count, dtype=np.int32))

@triton.jit
def in_place(whole, part, flags, nothing, n, one, wanted, ACT: tl.constexpr):
    i = tl.arange(0, 8)
    x = ACT(tl.load(part + i)) * one + tl.load(whole + i)
    if wanted > 0:
        tl.store(part + i, helpers.kernel(x), mask=i < n)
    tl.store(flags + i, x > 20)

@triton.jit
def past_the_end(x, n):
    tl.store(x + tl.arange(0, 8), 1, mask=tl.arange(0, 8) <= n)

@triton.jit
def racing(x):
    tl.store(x, tl.program_id(0))

@triton.jit
def without_other(x, out, n):
    i = tl.arange(0, 8)
    harmless = tl.load(x + i, mask=i < n)
    holes = tl.load(x + 8 + i, mask=i < n)
    tl.store(out + i, harmless + tl.sum(holes), mask=i < n)

@triton.jit
def by_zero(x, out):
    tl.store(out, 7 // tl.load(x))

@triton.jit
def mean(a, b):
    return (a + b) // 2

@triton.jit
def own_combiner(x, out):
    tl.store(out, tl.reduce(tl.load(x + tl.arange(0, 8)), 0, mean))

@triton.jit
def unheld(x, out):
    tl.store(out, tl.argmax(tl.exp(tl.load(x + tl.arange(0, 8))), 0))

@triton.jit
def from_floats(x, out):
    tl.store(out, tl.reduce(tl.load(x + tl.arange(0, 8)).to(tl.int32), 0, mean))

@triton.jit
def to_floats(x, out):
    tl.store(out, tl.reduce(tl.load(x + tl.arange(0, 8)), 0, mean).to(tl.float32))

def count(x, out):
    tl.store(out + tl.arange(0, 32), tl.histogram(tl.load(x + tl.arange(0, 256)), 32))

for kind in ("*i32", "*i8"):  # the second crashes the compiler
    source = triton.compiler.ASTSource(triton.JITFunction(count), dict(x=kind, out="*i32"))
    with contextlib.suppress(RuntimeError):
        triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 90, 32))

@triton.jit
def to_bf16(x, out):
    i = tl.arange(0, 4)
    tl.store(out + i, (tl.load(x + i) * 2.0 + 1.0).to(tl.bfloat16).to(tl.float32))

@triton.jit
def crashing(x):
    tl.store(x + (1 << 40), 1)

shared = np.arange(32, dtype=np.int32)
for _ in range(3):
    flags = tensor(np.zeros(8, bool), tl.int1)
    in_place[(1,)](tensor(shared), tensor(shared[9:]), flags, None, 5, 1, 2**40, helpers.kernel, num_warps=2)
past_the_end[(1,)](tensor(np.frombuffer(bytearray(64), np.int32, 4)), 4)
racing[(2,)](numbers())
without_other[(1,)](numbers(), numbers(), 5)
by_zero[(1,)](numbers(), numbers())
own_combiner[(1,)](numbers(), numbers())
to_bf16[(1,)](*(tensor(np.full(4, 0.003, np.float32), tl.float32) for _ in range(2)))
for kernel in (unheld, from_floats):
    kernel[(1,)](tensor(np.full(8, 3, np.float32), tl.float32), numbers())
to_floats[(1,)](numbers(), tensor(np.zeros(1, np.float32), tl.float32))
racing[(1,)](numbers(2**24 + 1))
if os.fork() == 0:
    crashing[(1,)](numbers())
os.wait()
print("arguments", sys.argv[1:])
sys.exit(5)
"""

COMPILING = ["--backend", "cuda-compile", "--known", "none"]
INTERPRETING = ["--backend", "interpreter", "--known", "none"]
SIDES = ["--baseline", sys.executable, "--candidate", sys.executable, "--allow-same", "--suite", "none"]


def dividing_wrongly(folder):
    """Options for a gate whose candidate's NumPy divides wrongly."""
    (folder / "sitecustomize.py").write_text("import numpy\nnumpy.fmod = lambda a, b: a - 8 * b\n")
    return ["--candidate-env", f"PYTHONPATH={folder}"]


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    """The script's output, and what capture says of each kernel."""
    folder = tmp_path_factory.mktemp("capture")
    (folder / "helpers.py").write_text(HELPERS)
    (folder / "my script.py").write_text(SCRIPT.format(here=str(Path(__file__).parent)))
    command = [Path(sys.executable).with_name("tridiff"), "capture", "my script.py", "-q", "--out", folder / "cases"]
    environment = os.environ | {"TRITON_INTERPRET": "1", "TRITON_CACHE_DIR": str(folder / "cache")}
    result = subprocess.run([*command, "--json", "--", "--out"], cwd=folder, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    kernels = {Path(kernel["file"]).name.partition("-")[0]: kernel for kernel in report["kernels"]}
    assert len(kernels) == report["cases"], "a launch that is repeated is saved once"
    return kernels | {"report": report, "stderr": result.stderr.decode()}


def test_the_script_gets_its_arguments_and_its_end_is_reported(captured):
    assert "arguments ['-q', '--out']" in captured["stderr"]
    assert captured["report"]["script"] == "exit status 5"
    [reason] = captured["report"]["left_out"]
    assert reason == "racing: its tensors have 16777217 elements, and a case at most 16777216"


def test_arguments_keep_their_aliasing_and_alignment(captured, cli):
    case = json.loads(Path(captured["in_place"]["file"]).read_text())
    whole, part = case["params"][:2]
    assert whole["buffer"] == part["buffer"]
    assert (whole["offset"], part["offset"], case["options"]["num_warps"]) == (0, 9, 2)
    assert captured["in_place"]["exact"] == captured["in_place"]["written"] == 5 + 8
    result = cli("run", captured["in_place"]["file"], "--trust-source", *INTERPRETING, "--backend", "cuda-compile")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "on interpreter: passes" in result.stdout


@pytest.mark.parametrize(
    ("name", "what", "code"),
    [
        ("past_the_end", "element 4 of x is out of bounds", "tl.store(x + tl.arange(0, 8), 1,"),
        ("crashing", "is out of bounds", "tl.store(x + (1 << 40), 1)"),
        ("racing", "(a race)", "tl.store(x, tl.program_id(0))"),
        ("without_other", "has no `other`", "holes = "),
        ("by_zero", "division by zero", "tl.store(out, 7 //"),
    ],
)
def test_undefined_behaviour_is_reported_with_its_line(captured, name, what, code):
    [line] = [number for number, text in enumerate(SCRIPT.split("\n"), 1) if code in text]
    assert what in captured[name]["undefined"]
    assert f"my script.py:{line} ({code}" in captured[name]["undefined"]


def test_undefined_behaviour_fails_without_a_finding_and_stops_no_other_case(captured, cli):
    result = cli("run", captured["by_zero"]["file"], captured["in_place"]["file"], *COMPILING, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["cases"], report["undefined"], report["findings"]) == (1, 1, 1, [])
    assert "division by zero" in report["kernels"][0]["undefined"]


def test_an_op_that_cannot_be_imported_is_named_and_integers_are_still_compared(captured, cli, tmp_path):
    kernel = captured["own_combiner"]
    assert "tt.reduce: the model does not know the combiner" in kernel["unjudged"]
    refused = cli("run", kernel["file"])
    assert (refused.returncode, "--trust-source" in refused.stderr) == (2, True)
    assert "on cuda-compile: compiles" in cli("run", kernel["file"], "--trust-source", *COMPILING).stdout
    gate = [*SIDES, *INTERPRETING, kernel["file"], "--trust-source", "--min-cases", 1, "--json"]
    result = cli("gate", *gate, *dividing_wrongly(tmp_path))
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.returncode, finding["change"], finding["kind"]) == (1, "regression", "wrong-result")


@pytest.mark.parametrize("name", ["from_floats", "to_floats"])
def test_an_unjudged_kernel_with_floats_passes_only_a_gate_with_equal_bits(captured, cli, tmp_path, name):
    case = [captured[name]["file"], "--trust-source", "--known", "none", "--json"]
    gate = ["gate", *case, *SIDES, "--backend", "interpreter", "--min-cases", 1]
    assert cli(*gate).returncode == 0
    run = ["run", *case, "--backend", "cuda-sim", "--backend", "cuda-compile"]
    for result in (cli(*gate, *dividing_wrongly(tmp_path)), cli(*run)):
        report = json.loads(result.stdout)
        assert (result.returncode, report["findings"]) == (3, [])
        assert any("`tridiff check`" in text for text in report["obstacles"])


def test_a_kernel_whose_output_is_not_checked_does_not_pass(captured, cli):
    case = [captured["unheld"]["file"], "--trust-source", *INTERPRETING]
    assert cli("run", *case).returncode == 3
    result = cli("gate", *case, *SIDES, "--min-cases", 1)
    assert (result.returncode, "The model cannot check what" in result.stdout + result.stderr) == (3, True)


def test_a_wrong_result_is_reduced_to_a_case_without_the_users_source(captured, cli, tmp_path):
    result = cli("reduce", captured["to_bf16"]["file"], "--trust-source", *INTERPRETING, "--out", "small", "--json")
    [finding] = json.loads(result.stdout)["findings"]
    assert finding["title"].startswith("cast from fp32 to bf16")
    assert finding["statements"] <= 4
    case = json.loads((tmp_path / "small/case.json").read_text())
    assert (case["version"], "source" in case) == (2, False)


def test_a_kernel_that_crashes_the_compiler_before_its_launch_is_kept(captured, cli):
    assert captured["count"]["exact"] == 32
    result = cli("run", captured["count"]["file"], "--trust-source", *COMPILING, "--json")
    assert [finding["kind"] for finding in json.loads(result.stdout)["findings"]] == ["compile-crash"]


def test_variations_are_valid_and_differ(captured, cli):
    files = ["--from", captured["in_place"]["file"], "--from", captured["by_zero"]["file"]]
    result = cli("fuzz", *files, "--cases", 12, "--seed", 1, "--triage-share", 0, *INTERPRETING, "--json")
    report = json.loads(result.stdout)
    assert (report["cases"], report["invalid"]) == (12, 0)
    assert "Leaving out" in result.stderr


def test_a_cases_own_source_runs_only_when_it_is_trusted(captured, cli, tmp_path):
    mark = tmp_path / "it ran"
    case = json.loads(Path(captured["to_bf16"]["file"]).read_text())
    case["source"]["text"].append(f"\ropen({str(mark)!r}, 'w')\n")
    issue = tmp_path / "known" / "foreign"
    issue.mkdir(parents=True)
    (issue / "case.json").write_text(json.dumps(case))
    about = {"title": "x", "backends": ["interpreter"], "kind": "wrong-result", "patterns": [["op:cast"]]}
    (issue / "known-issue.json").write_text(json.dumps({"format": "tridiff-known-issue", "version": 1, **about}))
    # The flag vouches for the cases that are named, and not for the known issues.
    trusting = [captured["to_bf16"]["file"], "--trust-source", "--backend", "interpreter", "--known", "known"]
    assert "the known issue foreign" in cli("run", *trusting).stdout
    assert cli("reduce", issue, *INTERPRETING, "--time", 0.001, "--out", "small").returncode == 1
    assert cli("gate", *SIDES, *INTERPRETING, issue, "--min-cases", 1).returncode == 3
    assert cli("bundle", issue, "--known", "none", "--out", "a.bundle").returncode == 0
    (tmp_path / "shown.py").write_text(cli("show", issue).stdout)
    (tmp_path / "module.py").write_text(
        f"import tridiff\ncase = tridiff.load({str(issue)!r})\nassert 'open(' not in case.source()"
    )
    for script, status in (("shown.py", 0), ("module.py", 0), ("small/repro.py", 1)):
        assert subprocess.run([sys.executable, tmp_path / script], capture_output=True).returncode == status
    assert not mark.exists()
    assert cli("run", issue, "--trust-source", *COMPILING).returncode == 0
    assert mark.exists()


def test_a_script_that_only_the_candidate_fails_is_a_regression(cli, tmp_path):
    (tmp_path / "fine.py").write_text("")
    (tmp_path / "breaks.py").write_text("import os\nassert 'TRITON_ALWAYS_COMPILE' not in os.environ, 'secret'")
    (tmp_path / "broken.py").write_text("import time\ntime.sleep(60)")
    scripts = [word for name in ("fine", "breaks", "broken") for word in ("--script", f"{name}.py")]
    candidate = ["--candidate-env", "TRITON_ALWAYS_COMPILE=1"]
    result = cli("gate", *SIDES, *INTERPRETING, *candidate, *scripts, "--script-time", 1, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 1
    assert [(each["change"], each["cases"]) for each in report["findings"]] == [
        ("regression", ["script breaks.py"]),
        ("both", ["script broken.py"]),
    ]
    assert ["broken.py fails on both sides" in text for text in report["obstacles"]] == [True]
    assert report["findings"][0]["title"] == "the script breaks.py fails with AssertionError"
    assert "secret" not in result.stdout
    assert "secret" in (tmp_path / report["findings"][0]["dir"] / "candidate.log").read_text()


def test_a_module_without_launches_is_no_success(cli):
    result = cli("capture", "-m", "platform", "--out", "cases")
    assert (result.returncode, "no launch" in result.stderr) == (3, True)
    assert cli("capture", "missing.py").returncode == 2
