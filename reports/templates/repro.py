"""Shows a bug in Triton {{version}}.

# {{^is_test}}
Exits 1 while the bug is there, 0 when it is gone, and 125 when it cannot tell, as `git bisect run` expects.
# {{/is_test}}
The test fails while the bug is there.  # {{#is_test}}
"""

import collections  # {{#interprets}}
import dataclasses  # {{#switches_checks_on}}
import importlib.util  # {{#compiles_for_npu}}
import os
import re  # {{#searches}}
import subprocess  # {{^is_test}}
import sys
import tempfile  # {{^is_test}}
import types  # {{#compiles}}

# {{#is_test}}
import pytest

# {{/is_test}}
os.environ["TRITON_INTERPRET"] = "{{interpret}}"
try:
    import numpy as np  # {{^compiles}}
    import torch  # {{#launches}}
    import torch_npu  # {{#launches_on_npu}}

    # {{kernel_imports}}
    # {{#launches_on_gpu}}
    if not torch.cuda.is_available():
        raise RuntimeError("it needs an NVIDIA GPU, and PyTorch finds none")
    # {{/launches_on_gpu}}
except Exception as error:
    pytest.skip(str(error), allow_module_level=True)  # {{#is_test}}
    print(f"cannot tell: {error}")  # {{^is_test}}
    sys.exit(125)  # {{^is_test}}


# {{kernel}}


# {{#interprets}}
class Tensor:
    """As much of a tensor as Triton needs, so that PyTorch is not."""

    def __init__(self, array, dtype):
        self.array, self.dtype, self.device = array, collections.UserString(dtype), "cpu"
        self.dtype.itemsize = array.itemsize  # {{#has_host_descriptor}}

    def data_ptr(self):
        return self.array.ctypes.data

    def itself(self, *args, **kwargs):
        return self

    cpu = to = copy_ = set_ = new_empty = untyped_storage = storage_offset = size = stride = itself
    data = property(itself)


# {{/interprets}}
# {{#compiles}}
class Pointer:
    """As much of a tensor as compiling needs: its type and its alignment."""

    def __init__(self, dtype, address=0):
        self.dtype, self.address = dtype, address

    def data_ptr(self):
        return self.address


# {{/compiles}}
# {{#launches}}
def to_device(array):
    return torch.from_numpy(array.view(np.uint8)).to("{{device}}")


# {{/launches}}
# {{#pads}}
def padded(array):
    """With {{padding}} marker bytes on each side, in which a stray access shows."""
    return np.pad(array.view(np.uint8), "{{padding}}", constant_values="{{marker}}").view(array.dtype)


# {{/pads}}
# {{#has_sparse_buffer}}
def at_far_end(data, gap):
    """A buffer that ends with the data, and the data in there. Nothing before them is touched."""
    whole = torch.empty(gap + len(data), dtype=torch.uint8, device=data.device)  # {{#launches}}
    whole = np.empty(gap + len(data), data.dtype)  # {{#interprets}}
    whole[gap:] = data
    return whole, whole[gap:]


# {{/has_sparse_buffer}}
def works():
    # {{#compiles}}
    triton.runtime.driver.set_active(  # compile without a device
        types.SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: triton.backends.compiler.GPUTarget("{{device}}", "{{arch}}", "{{warp_size}}"),
        )
    )
    # {{/compiles}}
    # {{#compiles_for_npu}}
    if package := importlib.util.find_spec("ascendnpuir"):  # it has bishengir-compile
        os.environ["PATH"] += os.pathsep + os.path.join(os.path.dirname(package.origin), "bin")
    compiler = triton.backends.backends["ascend"].compiler.add_stages.__globals__
    compiler["NPUUtils"] = lambda: types.SimpleNamespace(get_arch=lambda: "{{arch}}")
    try:
        "{{launch}}"
    except Exception as error:
        # Without CANN the compiler gets as far as looking for hivmc, which is not the bug.
        tool = error.__context__
        said = getattr(tool, "stderr", b"")
        errors = said.count(b"error: ") - said.count(b"error: External hivmc")
        if b"Cannot find hivmc" not in said or tool.returncode < 0 or errors:
            raise
    # {{/compiles_for_npu}}
    # {{#switches_checks_on}}
    builder = triton.runtime.interpreter.interpreter_builder  # it ignores debug=True
    builder.options = dataclasses.replace(builder.options, debug=True, sanitize_overflow="{{sanitize_overflow}}")
    # {{/switches_checks_on}}
    # {{#allocates}}
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    # {{/allocates}}
    # {{buffers}}
    "{{launch}}"  # {{^compiles_for_npu}}
    torch.cuda.synchronize()  # {{#launches_on_gpu}}
    torch.npu.synchronize()  # {{#launches_on_npu}}
    # {{#guarded}}
    for data in "{{guarded}}":
        if (data[:"{{padding}}"] != "{{marker}}").any() or (data[-"{{padding}}":] != "{{marker}}").any():
            print("a write went outside its buffer")
            return False
    # {{/guarded}}
    # {{#exact}}
    got = "{{got}}"
    want = "{{want}}"
    want = padded(want)  # {{#pads}}
    want = want.view(got.dtype)
    wrong = np.flatnonzero(got != want)
    wrong = np.setdiff1d(wrong, "{{free}}")  # these have several right results  # {{#free}}
    for i in wrong[:8]:
        print(f"element {i}: got {got[i]:#x}, want {want[i]:#x}")
    return wrong.size == 0
    # {{/exact}}
    # {{#inexact}}
    got = "{{got}}".item("{{index}}")
    print(f"element {{index}}: got {got:#x}, want", "{{allowed}}")
    return any(lo <= got <= hi for lo, hi in "{{ranges}}")
    # {{/inexact}}
    # {{#order}}
    sys.exit("this script cannot check several kinds of atomic, or atomics on several buffers")  # {{#mixed}}
    # {{olds}}
    before = "{{before}}"
    after = "{{after}}"
    before, after = before.view(after.dtype).tolist(), after.tolist()
    # Each update's cell, value, value to compare with, and the old values that were stored for it.
    updates = "{{updates}}"
    # In a serial order, each update finds the value that the one before it left.
    for cell in {update[0] for update in updates}:
        own = [update[1:] for update in updates if update[0] == cell]
        steps = [(old, "{{new}}") for value, expected, olds in own for old in olds or [expected]]
        given = [before[cell]] + [new for _, new in steps]
        if all(olds for _, _, olds in own):
            found = [after[cell]] + [old for old, _ in steps]
            reached = {before[cell]}
            while more := {new for old, new in steps if old in reached} - reached:
                reached |= more
            explained = len(steps) == len(own) and sorted(given) == sorted(found) and reached == set(found)
        else:
            explained = after[cell] in given  # {{#replaces}}
            sys.exit("the order cannot be checked without every old value")  # {{^replaces}}
        if not explained:
            print(f"no order of the updates explains cell {cell}")
            return False
    # {{/order}}
    return True  # {{^compares}}


# {{#is_test}}
@pytest.mark.forked  # it may crash, or leave the device or Triton's driver unusable
def test_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    # {{#must_trap}}
    with pytest.raises(Exception, match=r"device-side assert|AssertionError"):
        works()
    # {{/must_trap}}
    # {{^must_trap}}
    assert all(works() for _ in range("{{launches_a_run}}"))  # {{#repeats_launch}}
    assert works()  # {{^repeats_launch}}
    # {{/must_trap}}


# {{/is_test}}
# {{^is_test}}
def main():
    # In a process of its own, which may crash, and with an empty cache.
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--child"]
        environment = dict(os.environ, TRITON_CACHE_DIR=cache)
        try:
            child = subprocess.run(command, env=environment, capture_output=True, timeout="{{timeout}}")
        except subprocess.TimeoutExpired:
            return "{{status_on_timeout}}"
    output = (child.stdout + child.stderr).decode(errors="replace")
    print(output[:4000], end="")
    if child.returncode == 0:
        return 1  # the kernel must trap  # {{#must_trap}}
        return 0  # {{^must_trap}}
    # {{#judges_traps}}
    # Only the kernel's own checks count, and no assertion in the compiler or in PyTorch.
    traps = re.findall(r"in create_assert\n(?: .*\n)*AssertionError: (.*)", output)  # {{#interprets}}
    traps = re.findall(r"thread: \[.*\] Assertion `(.*)` failed", output)  # {{^interprets}}
    if not traps:
        return 125
    return 0 if all(message in "{{possible_traps}}" for message in traps) else 1
    # {{/judges_traps}}
    return 1 if child.returncode == 3 else 125  # {{#judges_result}}
    return 1 if child.returncode < 0 else 125  # {{#judges_signal}}
    return 1 if re.search("died with|returned non-zero", output) else 125  # {{#judges_tool}}
    return 1 if "{{message}}" in output else 125  # {{#judges_message}}


if __name__ == "__main__":
    if "--child" in sys.argv:
        sys.exit(0 if all(works() for _ in range("{{launches_a_run}}")) else 3)  # {{#repeats_launch}}
        sys.exit(0 if works() else 3)  # {{^repeats_launch}}
    status = main()
    # {{#rare}}
    for _ in range("{{more_runs}}"):  # the bug showed in {{percent}}% of the runs, so one pass proves little
        status = status or main()
    # {{/rare}}
    print({0: "the bug is gone", 1: "the bug is there", 125: "cannot tell"}[status])
    sys.exit(status)
# {{/is_test}}
