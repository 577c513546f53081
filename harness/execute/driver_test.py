"""The real CUDA runner on machines that are busy or old, which a stand-in for the driver's library plays."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TRIDIFF = Path(sys.executable).with_name("tridiff")
# The stand-in takes every kernel for this one: out[pid] = in[pid] + n.
CASE = {
    "format": "tridiff-case",
    "version": 2,
    "grid": [2],
    "buffers": [{"type": "int32", "size": 2}, {"type": "int32", "size": 2}],
    "params": [
        {"name": "in", "type": "*int32", "buffer": 0},
        {"name": "n", "type": "int32"},
        {"name": "out", "type": "*int32", "buffer": 1},
    ],
    "body": [
        {"let": ["pid: int32"], "op": "program_id", "axis": 0},
        {"let": ["from: *int32"], "op": "addptr", "args": ["in", "pid"]},
        {"let": ["x: int32"], "op": "load", "args": ["from"]},
        {"let": ["y: int32"], "op": "add", "args": ["x", "n"]},
        {"let": ["to: *int32"], "op": "addptr", "args": ["out", "pid"]},
        {"op": "store", "args": ["to", "y"]},
    ],
    "inputs": [{"scalars": {"n": "5"}, "buffers": ["1 2", None]}],
}
DOCTOR = ("doctor", "--backend", "cuda", "--jobs", 1)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not TRIDIFF.with_name("tridiff-cuda-runner").exists():
        pytest.skip("this tridiff was built without CUDA")
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("stand_in_libcuda.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True)
    return folder


@pytest.fixture
def on_machine(cli, library, monkeypatch):
    def run(arguments, **faults):
        monkeypatch.setenv("LD_LIBRARY_PATH", str(library))
        for name, value in faults.items():
            monkeypatch.setenv(f"STAND_IN_{name}", str(value))
        return cli(*arguments)

    return run


def test_both_sides_of_a_gate_share_a_gpu_in_exclusive_mode(on_machine, tmp_path):
    (tmp_path / "case.json").write_text(json.dumps(CASE))
    gate = ("gate", "case.json", "--baseline", sys.executable, "--candidate", sys.executable, "--allow-same")
    options = ("--backend", "cuda", "--suite", "none", "--known", "none", "--min-cases", 1, "--jobs", 2)
    result = on_machine(gate + options, EXCLUSIVE=1)
    assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "driver.log").read_text().count("context0") >= 2


def test_a_busy_gpu_is_left_alone_and_a_neighbours_memory_is_waited_for(on_machine, tmp_path):
    (tmp_path / "neighbour").touch()
    result = on_machine(DOCTOR, GPUS=2, BUSY_GPU=0)
    assert result.returncode == 0, result.stdout
    assert not (tmp_path / "neighbour").exists()
    assert set((tmp_path / "driver.log").read_text().split()) == {"context1", "launch1"}


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ({"SM": 75}, "(sm_75), and tridiff needs sm_80 or later"),
        ({"TOO_OLD": 1}, "the NVIDIA driver (CUDA 12.2) cannot load"),
        ({"BAD_MEMORY": 1}, "the GPU with the bus id 00000000:3B:00.0 does not work"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_not_ready(on_machine, faults, words):
    result = on_machine(DOCTOR, **faults)
    assert (result.returncode, words in result.stdout) == (3, True), result.stdout
