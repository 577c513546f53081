"""Fixtures for the tests of the installed executable and module. ./dev test runs them in .venv."""

import ctypes
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

HOST_TENSORS = str(Path(__file__).with_name("capture"))
sys.path.append(HOST_TENSORS)


@pytest.fixture(scope="session")
def host_tensors():
    """The variables with which a script can import host_tensors."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [HOST_TENSORS, os.environ.get("PYTHONPATH")]))}


@pytest.fixture
def cli(tmp_path):
    """Runs the tridiff beside this Python, in the test's own folder."""

    def run(*arguments):
        command = [Path(sys.executable).with_name("tridiff"), *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)

    return run


@pytest.fixture
def cast_file(tmp_path):
    """Writes a case that converts one fp32. Triton 3.6.0's interpreter truncates to bf16, and so fails 3f80c000."""

    def write(word="3f800000", to="bf16"):
        case = {
            "format": "tridiff-case",
            "version": 1,
            "grid": [1],
            "buffers": [{"type": "fp32", "size": 1}, {"type": to, "size": 1}],
            "params": [{"name": "in", "type": "*fp32", "buffer": 0}, {"name": "out", "type": f"*{to}", "buffer": 1}],
            "body": [
                {"let": ["x: fp32"], "op": "load", "args": ["in"]},
                {"let": [f"y: {to}"], "op": "cast", "args": ["x"], "to": to},
                {"op": "store", "args": ["out", "y"]},
            ],
            "inputs": [{"scalars": {}, "buffers": [word, None]}],
        }
        path = tmp_path / f"{word}-{to}.json"
        path.write_text(json.dumps(case))
        return path

    return write


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """A Python without Triton."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return folder / "bin" / "python"


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


@pytest.fixture(scope="session")
def with_gpu():
    if not has_gpu():
        pytest.skip("this machine has no GPU")


@pytest.fixture(scope="session")
def without_gpu():
    if has_gpu():
        pytest.skip("this machine has a GPU")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The tests share their probes of known issues with each other, and not with the user."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("caches")))
        yield
