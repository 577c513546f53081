"""`tridiff check` on what only a GPU does. As a script, this file makes the launches."""

import json
import os
import sys

import pytest
import triton
import triton.language as tl

torch = pytest.importorskip("torch")


@triton.jit
def lookup(table, indices, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(table + tl.load(indices + i)))


@triton.jit
def copy_described(x, out):
    i = tl.arange(0, 8)
    tl.store(out + i[:, None] * 8 + i[None, :], tl.make_tensor_descriptor(x, [8, 8], [8, 1], [8, 8]).load([0, 0]))


def launches():
    table, out = torch.ones(64, device="cuda"), torch.zeros(64, device="cuda")  # the first starts a mapping
    os.environ["PYTEST_CURRENT_TEST"] = "refused (call)"
    with pytest.raises(ValueError, match="cpu tensor"):
        lookup[(1,)](table, torch.arange(64), out)
    with pytest.raises(RuntimeError, match="allocator"):
        copy_described[(1,)](table, out)
    os.environ["PYTEST_CURRENT_TEST"] = "before the mapping (call)"
    lookup[(1,)](table, torch.full((64,), -100, device="cuda"), out)
    os.environ["PYTEST_CURRENT_TEST"] = "unwritten indices (call)"
    lookup[(1,)](table, torch.empty(64, dtype=torch.int64, device="cuda"), out)
    os.environ["PYTEST_CURRENT_TEST"] = "right (call)"
    lookup[(1,)](table, torch.arange(64, device="cuda"), out)
    assert out.equal(table)


@pytest.mark.usefixtures("with_gpu")
def test_a_refused_launch_is_no_fault_and_the_script_outlives_its_faults(cli):
    done = cli("check", "--toolchain", sys.executable, "--known", "none", "--json", __file__)
    found = json.loads(done.stdout)
    assert found["script"] == "exit status 0", done.stderr
    verdicts = [(each["test"], each["verdict"]) for each in found["launches"]]
    assert verdicts == [("before the mapping", "kernel"), ("unwritten indices", "kernel"), ("right", "right")]


if __name__ == "__main__":
    launches()
