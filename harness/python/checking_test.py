"""The pytest plugin and tridiff.checking(). Both change Triton for good, so each runs in a process of its own."""

import os
import subprocess
import sys

import pytest

KERNEL = """
import pytest
import triton
import triton.language as tl
import tridiff
from host_tensors import ints

@triton.jit
def fill(out, n):
    i = tl.arange(0, 32)
    tl.store(out + i, i, mask=i < n)

@triton.jit
def opaque(out):
    tl.store(out, tl.inline_asm_elementwise("ld.global.b32 $0, [$1];", "=r,l", [out + 1], tl.int32, False, 1))
"""

TESTS = """
def test_right():
    out = ints([0] * 20)
    fill[(1,)](out, 20)
    assert list(out.array) == list(range(20))

def test_wrong():
    fill[(1,)](ints([0] * 20), 21)

def test_unjudged():
    opaque[(1,)](ints([0] * 2))

def test_idle():
    pass
"""

BLOCKS = """
with pytest.raises(tridiff.BadInput, match="sm_1"), tridiff.checking(arch="sm_1"):
    pass
with tridiff.checking(arch="sm_90") as launches:
    fill[(1,)](ints([0] * 20), 20)
assert [(each.kernel, each.verdict, each.judged_share) for each in launches] == [("fill", "right", 1)]
with pytest.raises(tridiff.LaunchFailed, match="element 20 of out"), tridiff.checking():
    fill[(1,)](ints([0] * 20), 21)
with pytest.raises(tridiff.LaunchFailed), tridiff.checking():
    fill[(1,)](ints([0] * 20), 21)
    raise ValueError("what a wrong launch leads to")
with pytest.raises(tridiff.CannotTest, match="not-judged"), tridiff.checking():
    opaque[(1,)](ints([0] * 2))
with pytest.raises(tridiff.CannotTest, match="no Triton kernel"), tridiff.checking():
    pass
with pytest.raises(tridiff.BadInput, match="only once"), tridiff.checking(arch="sm_80"):
    pass
out = ints([0] * 20)
fill[(1,)](out, 20)
assert out.array[19] == 19 and len(launches) == 1
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory, host_tensors):
    folder = tmp_path_factory.mktemp("user")
    (folder / "test_fill.py").write_text(KERNEL + TESTS)
    (folder / "blocks.py").write_text(KERNEL + BLOCKS)
    # In a checkout the plugin has no entry point, and elsewhere it must not be loaded twice.
    environment = (
        os.environ | host_tensors | {"TRITON_CACHE_DIR": str(folder / "cache"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )

    def run(*words, status):
        command = [sys.executable, *words]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


PYTEST = ["-m", "pytest", "-p", "tridiff.pytest_plugin", "--tridiff", "--tridiff-arch", "sm_90"]


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n", "2"]], ids=["alone", "xdist"])
def test_the_plugin_fails_only_the_test_whose_launch_is_wrong(python, workers):
    output = python(*PYTEST, *workers, status=1)
    assert "FAILED test_fill.py::test_wrong" in output
    assert "writes element 20 of out" in output
    assert "1 failed, 3 passed" in output
    assert "Launches: 1 kernel, 1 not-judged, 1 right." in output


@pytest.mark.parametrize(("test", "status"), [("right", 0), ("unjudged", 3), ("idle", 3)])
def test_the_plugin_passes_only_what_it_has_judged(python, test, status):
    assert "1 passed" in python(*PYTEST, f"test_fill.py::test_{test}", status=status)


def test_the_plugin_refuses_a_wrong_architecture(python):
    assert "--tridiff: " in python(*PYTEST, "--tridiff-arch", "sm_1", status=4)


def test_the_context_manager(python):
    python("blocks.py", status=0)
