"""The compile worker's functions, with the Triton beside tridiff and each release that ./dev has installed."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

WORKERS = Path(__file__).parent
digest = runpy.run_path(str(WORKERS / "cubin.py"))["digest"]
PYTHONS = {"3.6.0": Path(sys.executable)} | {
    path.name: path / "bin" / "python" for path in (WORKERS.parents[1] / "build" / "releases").glob("*")
}

# Each accumulator takes 128 of the 512 columns of tensor memory.
ACCUMULATORS = """
import triton
import triton.language as tl

@triton.jit
def kernel(p):
    tile = p + tl.arange(0, 128)[:, None] * 16 + tl.arange(0, 16)[None, :]
    {names} = (tl.zeros((128, 128), tl.float32),) * {count}
    for i in range(tl.num_programs(0)):
        x = tl.load(tile + i)
        {dots}
    tl.store(tile, tl.sum(({total}).reshape(128, 16, 8), 2))
"""


def run(python, program, folder):
    environment = os.environ | {"PYTHONPATH": str(WORKERS), "TMPDIR": str(folder)}
    command = [python, "-B", "-c", "import adapter, compile, kernels\n" + program]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("release", sorted(PYTHONS))
def test_the_recorded_ptxas_command_makes_the_same_code(release, tmp_path):
    program = f"""
adapter.compile_for("cuda", 90)
adapter.skip_installation_hash()
request = kernels.WARM_UP | {{"keep_ir": {str(tmp_path / "dumps")!r}, "options": {{"enable_fp_fusion": False}}}}
open("triton.cubin", "wb").write(compile.compile_kernel(request)[1])
"""
    compiled = run(PYTHONS[release], program, tmp_path)
    assert compiled.returncode == 0, compiled.stderr
    (recorded,) = tmp_path.glob("dumps/*/kernel.ptxas")
    command = recorded.read_text().strip()
    assert "--fmad=false" in command
    assert ("ptxas-blackwell" in command, "--regAllocOptLevel=2" in command) == (release == "3.9.0",) * 2
    shutil.copytree(recorded.parent, tmp_path / "ir")
    subprocess.run(f"{command} -o again.cubin", shell=True, cwd=tmp_path, check=True)
    again, original = ((tmp_path / name).read_bytes() for name in ("again.cubin", "triton.cubin"))
    assert digest(again, b"") == digest(original, b"")


def test_a_kernel_with_too_much_tensor_memory_is_refused(tmp_path):
    names = [f"a{i}" for i in range(5)]
    dots = "; ".join(f"{name} = tl.dot(x + {i}, x.T, {name})" for i, name in enumerate(names))
    source = ACCUMULATORS.format(names=", ".join(names), count=len(names), dots=dots, total=" + ".join(names))
    program = f"""
adapter.compile_for("cuda", 100)
adapter.skip_installation_hash()
options = {{"num_stages": 1, "num_warps": 8}}
request = {{"source": {source!r}, "params": [{{"type": "fp16", "at": 0}}], "options": options}}
compile.compile_kernel(kernels.WARM_UP | request)
"""
    result = run(sys.executable, program, tmp_path)
    assert result.stderr.endswith("OutOfTensorMemory\n"), result.stderr
