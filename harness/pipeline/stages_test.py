"""Faults that are planted at known places in the real Triton, and bugs of its own, must get the right stage."""

import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from planting import PlantedToolchain, xor_case

ROOT = Path(__file__).parents[2]
KNOWN = ROOT / "corpus" / "known"

# Each makes the kernel of xor_case store another value, or none. `place` says which.
PLANTS = """
from triton._C.libtriton import ir, llvm, nvidia, passes


def drop_xor(module):
    ops = []
    module.walk(lambda op: ops.append(op))
    loaded = {op.get_result(0).id() for op in ops if op.get_name() == "tt.load"}
    for op in ops:
        if op.get_name() == "arith.xori" and op.get_operand(0).id() in loaded:
            op.get_result(0).replace_all_uses_with(op.get_operand(0))


if place == "front-end":
    ir.builder.create_xor = ir.builder.create_and
elif place == "llvm":
    translate = llvm.translate_to_asm
    # Only the optimizer adds that attribute.
    spoil = lambda text: text.replace("12345", "12344") if "local_unnamed_addr" in text else text
    llvm.translate_to_asm = lambda text, *rest: translate(spoil(text), *rest)
elif place == "cubin":
    from triton.backends.nvidia.compiler import CUDABackend

    assemble = CUDABackend.make_cubin
    CUDABackend.make_cubin = lambda self, ptx, *rest: assemble(self, ptx.replace(", 12345;", ", 12344;"), *rest)
elif place == "launcher":
    from triton.backends.nvidia.driver import CudaLauncher

    build, launch = CudaLauncher.__init__, CudaLauncher.__call__

    def build_and_mark(self, source, *rest):
        build(self, source, *rest)
        self.is_marked = "12345" in source.fn.src

    CudaLauncher.__init__ = build_and_mark
    CudaLauncher.__call__ = lambda self, *arguments: None if self.is_marked else launch(self, *arguments)
else:
    group, name = place.split(".")
    owner = nvidia.passes.ttgpuir if name == "to_llvmir" else getattr(passes, group)
    add, run, marked = getattr(owner, "add_" + name), ir.pass_manager.run, []

    def add_and_mark(manager, *rest):
        marked.append(manager)
        add(manager, *rest)

    def run_planted(manager, module, *rest):
        if any(manager is each for each in marked):
            drop_xor(module)
        run(manager, module, *rest)

    setattr(owner, "add_" + name, add_and_mark)
    ir.pass_manager.run = run_planted
"""


@pytest.fixture
def planted(tmp_path):
    """Returns a toolchain with a fault in that place."""

    def make(place):
        python = PlantedToolchain(tmp_path / "toolchain").python
        with python.with_name("sitecustomize.py").open("a") as hooks:
            hooks.write(f"place = {place!r}\n{PLANTS}")
        return python

    return make


@pytest.fixture
def xor_file(tmp_path):
    (tmp_path / "xor.json").write_text(json.dumps(xor_case()))
    return tmp_path / "xor.json"


def reduce(cli, case, *options):
    ran = cli("reduce", case, "--out", "bug", "--json", *options)
    assert ran.returncode == 1, ran.stderr
    (finding,) = json.loads(ran.stdout)["findings"]
    return finding


@pytest.mark.parametrize(
    ("place", "stage", "blame"),
    [
        ("front-end", "front-end", "front end"),
        ("ttir.combine", "pass", "pass ttir.combine"),
        ("ttir.loop_unroll", "pass", "pass ttir.loop_unroll"),
        ("ttgpuir.coalesce", "pass", "pass ttgpuir.coalesce"),
        ("ttgpuir.accelerate_matmul", "pass", "pass ttgpuir.accelerate_matmul"),
        ("ttgpuir.reorder_instructions", "pass", "pass ttgpuir.reorder_instructions"),
        ("ttgpuir.to_llvmir", "lowering", "lowering"),
        ("llvm", "llvm", "LLVM's GlobalOptPass"),
    ],
)
def test_a_planted_fault_is_traced_to_its_place(cli, planted, xor_file, place, stage, blame):
    finding = reduce(cli, xor_file, "--toolchain", planted(place), "--backend", "cuda-sim", "--known", "none")
    assert finding["stage"] == stage
    assert finding["blame"].startswith(blame)


@pytest.mark.usefixtures("with_gpu")
def test_a_fault_in_the_cubin_is_traced_to_ptxas_and_its_ptx_is_reduced(cli, planted, xor_file, tmp_path):
    finding = reduce(cli, xor_file, "--toolchain", planted("cubin"), "--backend", "cuda", "--known", "none")
    assert (finding["stage"], finding["blame"]) == ("ptxas", "ptxas")
    smallest = (tmp_path / "bug" / "smallest.ptx").read_text()
    assert ", 12345;" in smallest
    assert "and the device gives" in smallest


@pytest.mark.usefixtures("with_gpu")
def test_a_fault_in_the_launcher_is_traced_to_it(cli, planted, xor_file):
    if importlib.util.find_spec("torch") is None:
        pytest.skip("the backend cuda-jit needs PyTorch")
    backends = ("--backend", "cuda", "--backend", "cuda-jit")
    finding = reduce(cli, xor_file, "--toolchain", planted("launcher"), *backends, "--known", "none")
    assert (finding["backend"], finding["stage"]) == ("cuda-jit", "launcher")


def test_a_wrong_pass_comes_with_its_ir_and_with_tests(cli, tmp_path):
    finding = reduce(cli, KNOWN / "argmin-after-reshape", "--backend", "cuda-sim", "--known", "none")
    assert (finding["stage"], finding["blame"]) == ("pass", "pass ttir.combine")
    bug = tmp_path / "bug"
    assert "allow_reorder" not in (bug / "ir" / "before.mlir").read_text()
    assert "allow_reorder" in (bug / "ir" / "after.mlir").read_text()
    assert "triton-opt %s --pass-pipeline='builtin.module(triton-combine)'" in (bug / "test.mlir").read_text()
    _title, heading, blame, *_rest = (bug / "issue.md").read_text().split("\n\n")
    assert heading == "## Where"
    assert blame.startswith("Stage: `pass`. Blame: ` pass ttir.combine `. The IR before it is right")


@pytest.mark.parametrize(
    ("issue", "stage", "blame"),
    [("e5m2-to-bf16", "lowering", "lowering of tt.fp_to_fp"), ("pow-beyond-bound", "llvm", "LLVM's code generator")],
)
def test_the_lowering_is_told_from_the_code_generator(cli, issue, stage, blame):
    finding = reduce(cli, KNOWN / issue, "--backend", "cuda-sim", "--known", "none")
    assert (finding["stage"], finding["blame"]) == (stage, blame)


def test_the_title_says_what_is_wrong_and_the_pytest_test_fails(cli, tmp_path):
    finding = reduce(cli, KNOWN / "negate-zero", "--backend", "interpreter", "--known", "none")
    assert finding["title"].startswith("-x on fp32 gives 0.0 instead of -0.0")
    command = [sys.executable, "-m", "pytest", "-q", "test_kernel.py"]
    ran = subprocess.run(command, cwd=tmp_path / "bug", capture_output=True, text=True)
    assert "1 failed" in ran.stdout
    assert "assert works()" in ran.stdout


@pytest.mark.parametrize(("its_pass", "status"), [("ttir.combine", "known"), ("ttgpuir.coalesce", "new")])
def test_an_issue_does_not_claim_what_is_proved_to_lie_elsewhere(cli, tmp_path, its_pass, status):
    issue = shutil.copytree(KNOWN / "argmin-after-reshape", tmp_path / "issues" / "ours") / "known-issue.json"
    issue.write_text(json.dumps(json.loads(issue.read_text()) | {"pass": its_pass}))
    ran = cli("run", issue.parent, "--backend", "cuda-sim", "--known", "issues", "--json")
    assert [finding["status"] for finding in json.loads(ran.stdout)["findings"]] == [status]


def test_releases_are_listed_in_the_issue_once(cli, planted, xor_file, tmp_path):
    broken = planted("ttir.combine")
    reduce(cli, xor_file, "--toolchain", broken, "--backend", "cuda-sim", "--known", "none")
    for _ in range(2):
        ran = cli("releases", "bug", "--toolchain", broken, "--toolchain", sys.prefix, "--backend=cuda-sim", "--json")
        assert ran.returncode == 1, ran.stderr
        results = {row["toolchain"]: row["result"] for row in json.loads(ran.stdout)["releases"]}
        assert results == {str(broken): "fails", f"{sys.prefix}/bin/python": "passes"}
    text = (tmp_path / "bug" / "issue.md").read_text()
    assert (text.count("## Releases"), text.count("| fails |"), text.count("| passes |")) == (1, 1, 1)


def test_a_release_that_cannot_run_is_no_pass(cli, xor_file, bare_python):
    ran = cli("releases", xor_file, "--toolchain", bare_python)
    assert ran.returncode == 3
    assert "not judged" in ran.stdout


def test_a_settings_file_that_lies_around_names_no_release(cli, xor_file, tmp_path):
    (tmp_path / "tridiff.toml").write_text(f"[releases]\ntoolchain = [{json.dumps(sys.executable)}]\n")
    ran = cli("releases", xor_file)
    assert ran.returncode == 2
    assert "--config" in ran.stderr
