"""A gate of the user's own kernels, on the real Triton. As a script, this file calls the function that it is told."""

import json
import os
import sys

import pytest
import triton
import triton.language as tl
from host_tensors import ints, normal, zeros

import tridiff

SIDES = ["--baseline", sys.executable, "--candidate", sys.executable]
SIMULATED = [*SIDES, "--backend", "cuda-sim", "--jobs", 1]
# The script plants its faults if it finds this, which changes nothing else.
PLANTED = ["--candidate-env", "TRITON_ALWAYS_COMPILE=1"]
IS_PLANTED = "TRITON_ALWAYS_COMPILE" in os.environ


@pytest.fixture(autouse=True)
def _environment(monkeypatch, host_tensors):
    monkeypatch.setenv("PYTHONPATH", host_tensors["PYTHONPATH"])


def verdict_of(done, status):
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def rows_of(verdict):
    return {row["kernel"]: row for row in verdict["own_kernels"]}


@triton.jit
def matmul(a, b, out):
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(out + square, tl.dot(tl.load(a + square), tl.load(b + square)))


@triton.jit
def pad(x, out, n):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i, mask=i < n, other=i))


def matmul_and_padding():
    matmul[(1,)](normal(64, 64, dtype="float16"), normal(64, 64, dtype="float16"), zeros(64, 64))
    for _ in range(3):
        pad[(1,)](ints(range(20)), ints([0] * 32), 20)


def test_a_lost_wgmma_is_in_the_matmuls_row(cli, tmp_path):
    done = cli("gate", *SIMULATED, "--candidate-env", "DISABLE_MMA_V3=1", __file__, "matmul_and_padding")
    assert done.returncode == 0, done.stdout + done.stderr
    first_row = done.stdout.splitlines()[2]
    assert first_row.split()[0] == "matmul"
    assert "lost wgmma; gained mma.sync" in first_row
    verdict = json.loads((tmp_path / "tridiff-out/gate/verdict.json").read_text())
    dot, other = rows_of(verdict).values()
    assert (dot["lost"], dot["speed"], dot["candidate"]["verdict"]) == (["wgmma"], "untested", "right")
    assert dot["baseline"]["registers"] > 0 < dot["baseline"]["shared_memory"]
    assert (other["candidate"]["code"], other["candidate"]["count"]) == (other["baseline"]["code"], 3)
    assert (dot["exposed_to"], other["exposed_to"]) == ([], ["varying-other"])
    assert [each["in_baseline"] for each in verdict["exposures"]] == [True]
    assert "The speed of your kernels, which needs a GPU." in verdict["untested"]
    assert list(verdict["suites"]) == ["scripts"]
    assert cli("report", "tridiff-out/gate").returncode == 0
    for page in ("verdict.html", "verdict.md", "report/index.html"):
        assert "lost wgmma" in (tmp_path / "tridiff-out/gate" / page).read_text()


@triton.jit
def flip(secret_input, out):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.load(secret_input + i) ^ 77)


@triton.jit
def opaque(x, out):
    tl.store(out, tl.inline_asm_elementwise("ld.global.b32 $0, [$1];", "=r,l", [x], tl.int32, False, 1) + 55)


@triton.jit
def fused(x, out):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i) * 3.3 + 0.7)


def planted_faults():
    backend = triton.backends.backends["nvidia"].compiler
    make_ptx = backend.make_ptx
    if IS_PLANTED:
        backend.make_ptx = lambda *args: make_ptx(*args).replace(", 77;", ", 78;").replace(", 55;", ", 56;")
    flip[(1,)](ints(range(32)), ints([0] * 32))
    opaque[(1,)](ints([5]), ints([0]))
    for x in (zeros(32), normal(32)):
        fused[(1,)](x, zeros(32), enable_fp_fusion=not IS_PLANTED)


def test_wrong_and_unexplained_launches_stop_the_gate_until_their_entries_are_pasted(cli, tmp_path):
    gate = ["gate", *SIMULATED, *PLANTED, "--known", "none", __file__, "planted_faults", "--json"]
    done = cli(*gate)
    verdict = verdict_of(done, 1)
    rows = rows_of(verdict)
    assert {name: (row["change"], row["bits"]) for name, row in rows.items()} == {
        "flip": ("regression", "changed"),
        "opaque": ("undecided", "changed"),
        "fused": (None, "changed"),
    }
    assert 0 < rows["fused"]["largest_change"] < 1e-6
    assert [notice["topic"] for notice in verdict["notices"]] == ["results", "undecided"]
    wrong, unexplained = verdict["findings"]
    assert "secret_input" not in done.stdout
    assert "secret_input" in (tmp_path / wrong["dir"] / "launches.txt").read_text()
    entries = [wrong["waiver_entry"], unexplained["waiver_entry"]]
    assert json.dumps(entries[0], separators=(",", ":")) in (tmp_path / "tridiff-out/gate/verdict.md").read_text()
    for waivers, status in ((entries, 0), ([entries[0], entries[1] | {"kernel": "flip"}], 3)):
        (tmp_path / "w.json").write_text(json.dumps({"format": "tridiff-waivers", "version": 1, "waivers": waivers}))
        verdict_of(cli(*gate, "--waivers", "w.json"), status)


DIVISION = """
from host_tensors import ints, tl
import triton

@triton.jit
def buckets(out):
    pair = tl.arange(0, 2)
    sums = tl.arange(0, 16)[None, None, :] + (pair + pair)[:, None, None]
    tl.store(out + tl.reshape(tl.arange(0, 512), (2, 16, 16)), sums // 12)

buckets[(1,)](ints([0] * 512), num_warps=1)
"""


def test_a_real_miscompile_is_reduced_and_named(cli, tmp_path):
    """Triton 3.6.0 has range-sum-division, and 3.9.0 has not."""
    newest = os.path.join(os.path.dirname(__file__), "../../build/releases/3.9.0/bin/python")
    if not os.path.exists(newest):
        pytest.skip("./dev test installs Triton 3.9.0")
    (tmp_path / "divide.py").write_text(DIVISION)
    gate = ["gate", "--baseline", newest, *SIMULATED[2:], "--known", "none", "--json", "divide.py"]
    (finding,) = verdict_of(cli(*gate), 1)["findings"]
    assert (finding["kernel"], finding["stage"], finding["waiver_entry"]["kernel"]) == (
        "buckets",
        "lowering",
        "buckets",
    )
    assert cli("run", finding["dir"], "--backend", "cuda-sim", "--known", "none").returncode == 1


SUITE = """
import os
from host_tensors import ints, tl
import pytest
import triton

@triton.jit
def one(out):
    tl.store(out, 1)

def test_launch():
    one[(1,)](ints([0]))

def test_old():
    assert False

def test_new():
    assert "TRITON_ALWAYS_COMPILE" not in os.environ
"""

HIDING = """
IS_NEW = "TRITON_ALWAYS_COMPILE" in os.environ

@triton.jit
def checked(out, ALLOWED: tl.constexpr):
    tl.static_assert(ALLOWED)
    tl.store(out, 1)

def test_hiding_an_error():
    try:
        checked[(1,)](ints([0]), not IS_NEW)
    except triton.CompilationError:
        pass

def test_hiding_nothing():
    with pytest.raises(triton.CompilationError):
        checked[(1,)](ints([0]), False)

@pytest.mark.skipif(IS_NEW, reason="new")
def test_hiding_by_a_skip():
    one[(1,)](ints([0]))
"""


def test_an_old_failure_in_a_suite_does_not_hide_a_new_one(cli, tmp_path):
    (tmp_path / "suite.py").write_text(SUITE)
    gate = ["gate", *SIMULATED, *PLANTED, "--allow-same", "--known", "none", "--json", "-m", "pytest", "suite.py"]
    verdict = verdict_of(cli(*gate), 1)
    (finding,) = verdict["findings"]
    assert finding["detail"].splitlines()[1:] == ["suite.py::test_new"]
    assert rows_of(verdict)["one"]["test"] == "suite.py::test_launch"
    verdict = verdict_of(cli(*gate, "-k", "not new"), 0)
    assert [each["change"] for each in verdict["findings"]] == ["both"]


def test_a_kernel_that_the_candidate_refuses_or_skips_does_not_pass(cli, tmp_path):
    (tmp_path / "suite.py").write_text(SUITE + HIDING)
    gate = ["gate", *SIMULATED, *PLANTED, "--known", "none", "--json", "-m", "pytest", "suite.py", "-k", "hiding"]
    assert [(each["change"], each["title"], each["count"]) for each in verdict_of(cli(*gate), 1)["findings"]] == [
        ("regression", "your kernel checked raises an exception", 1),
        ("undecided", "your kernel one is no longer launched", 1),
    ]


def test_a_baseline_that_runs_no_test_excuses_no_failure(cli, tmp_path):
    (tmp_path / "suite.py").write_text(SUITE + "assert 'TRITON_ALWAYS_COMPILE' in os.environ")
    gate = ["gate", *SIMULATED, *PLANTED, "--known", "none", "--json", "-m", "pytest", "suite.py"]
    assert "fails on both sides" in verdict_of(cli(*gate), 3)["obstacles"][0]


def test_two_failures_of_one_script_have_different_ids(cli, tmp_path):
    ids = set()
    for line in ("assert not new", "assert not (new and True)"):
        (tmp_path / "a.py").write_text(f"import os\nnew = 'TRITON_ALWAYS_COMPILE' in os.environ\n{line}")
        ids.add(verdict_of(cli("gate", *SIMULATED, *PLANTED, "--json", "a.py"), 1)["findings"][0]["id"])
    assert len(ids) == 2


def test_several_scripts_or_one_with_arguments(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text("import sys\nprint(*sys.argv, file=open('ran', 'a'))")
    gate = ["gate", *SIMULATED, "--allow-same", "--known", "none"]
    done = cli(*gate, "a.py", "b.py")
    assert (done.returncode, "The script b.py launched no Triton kernel" in done.stdout) == (3, True)
    cli(*gate, "a.py", "--", "b.py")
    cli(*gate, "a.py", "--steps", "3", "--json", "--", "--seed", "1")
    with pytest.raises(tridiff.CannotTest, match="launched no Triton kernel"):
        tridiff.gate(sys.executable, sys.executable, run=["-m", "a", "--json"], backends=["cuda-sim"], allow_same=True)
    ran = (tmp_path / "ran").read_text().splitlines()[::2]
    assert ran == ["a.py", "b.py", "a.py b.py", "a.py --steps 3 --seed 1", f"{tmp_path}/a.py --json"]
    for words in (["missing.py"], ["-m"], ["--steps", "a.py"], ["a.py", "--slower-by", "0"]):
        assert cli(*gate, *words).returncode == 2


@pytest.mark.usefixtures("without_gpu")
def test_without_a_gpu_the_rows_are_given_and_the_gate_cannot_pass(cli):
    gate = ["gate", *SIDES, "--allow-same", "--known", "none", "--json", __file__, "matmul_and_padding"]
    verdict = verdict_of(cli(*gate), 3)
    assert list(rows_of(verdict)) == ["matmul", "pad"]
    assert ["There is no device" in each for each in verdict["obstacles"]] == [True]


@triton.jit
def polynomial(x, count, TERMS: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + i)
    for _ in range(TERMS):
        value = value * value + 12345
    tl.store(x + i, value)
    tl.atomic_add(count, 1)


@triton.jit
def tile_max(source, out):
    tl.store(out + tl.program_id(0) * 128 + tl.arange(0, 128), tl.max(source.load([tl.program_id(0) * 32, 0]), 0))


def on_the_gpu():
    import torch  # noqa: PLC0415
    from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: PLC0415

    count = torch.zeros(1, dtype=torch.int32, device="cuda")
    polynomial[(1024,)](torch.ones(1 << 20, dtype=torch.int32, device="cuda"), count, 2600 if IS_PLANTED else 2000)
    assert count.item() == 1024
    x, out = torch.randn(1 << 16, 128, device="cuda").bfloat16(), torch.zeros(1 << 11, 128, device="cuda")
    tile_max[(1 << 11,)](TensorDescriptor.from_tensor(x, [32, 128]), out)
    assert torch.equal(out, x.view(-1, 32, 128).amax(1).float())


@pytest.mark.usefixtures("with_gpu")
def test_on_a_gpu_a_slowdown_is_named_and_the_script_gets_its_own_results(cli):
    pytest.importorskip("torch")
    gate = ["gate", *SIDES, "--allow-same", "--known", "none", "--json", __file__, "on_the_gpu"]
    for row in verdict_of(cli(*gate), 0)["own_kernels"]:
        assert (row["speed"], row["bits"]) == ("no-slower", "same")
    (finding,) = verdict_of(cli(*gate, *PLANTED), 1)["findings"]
    assert finding["id"] == "slower-polynomial"


if __name__ == "__main__":
    globals()[sys.argv[1]]()
