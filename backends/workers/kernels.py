"""Turns a request into a kernel and its arguments."""

import collections
import contextlib
import itertools
import linecache
import os
import re
import shlex
import shutil
import struct
import subprocess
import tempfile
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import adapter
from channel import Header

_SCALAR_CODES = {"int32": "<i", "int64": "<q", "fp32": "<f"}
_numbers = itertools.count()

# A kernel that every toolchain can compile and run, to load and check all that is loaded late.
WARM_UP: Header = {
    "source": "import triton\nimport triton.language as tl\n\n\n@triton.jit\ndef kernel(p):\n    tl.store(p, 1)\n",
    "params": [{"type": "int32", "at": 0}],
    "scalars": [[0]],
    "options": {},
    "environment": {},
    "skipped_passes": [],
    "keep_ir": "",
}


def has_switches(request: Header) -> bool:
    """Whether loading this request's kernel changes the process for good."""
    return bool(request["environment"] or request["skipped_passes"])


def folder() -> Path:
    """Holds the loaded kernel's source and, unless the request keeps it, what the compiler writes."""
    return Path(tempfile.gettempdir(), "kernel")


@contextlib.contextmanager
def _recording_ptxas(dumps: Path) -> Iterator[None]:
    """Writes Triton's ptxas command to kernel.ptxas beside kernel.ptx, with ir/kernel.ptx as its input and no -o."""
    run = subprocess.run

    def recording_run(command: Any, *args: Any, **keywords: Any) -> Any:
        if isinstance(command, list) and "-o" in command and any("--gpu-name" in str(word) for word in command):
            output = command.index("-o")
            words = [str(word) for word in command[:output] + command[output + 2 :]]
            line = shlex.join("ir/kernel.ptx" if word.endswith(".ptx") else word for word in words)
            for ptx in dumps.glob("*/kernel.ptx"):
                ptx.with_suffix(".ptxas").write_text(line + "\n")
        return run(command, *args, **keywords)

    subprocess.run = recording_run  # type: ignore[assignment]
    try:
        yield
    finally:
        subprocess.run = run


@contextlib.contextmanager
def loaded(request: Header) -> Iterator[Any]:
    """The request's kernel, with an empty compiler cache that is removed afterwards."""
    shutil.rmtree(folder(), ignore_errors=True)  # left by a process that died
    folder().mkdir()
    os.environ.update(request["environment"], TRITON_CACHE_DIR=request["keep_ir"] or str(folder()))
    adapter.skip_passes(request["skipped_passes"])
    # Triton reads the source back from the file.
    path = folder() / "kernel.py"
    path.write_text(request["source"])
    linecache.cache.pop(str(path), None)
    module = types.ModuleType(f"kernel{next(_numbers)}")
    exec(compile(request["source"], path, "exec"), module.__dict__)
    try:
        with _recording_ptxas(Path(request["keep_ir"])) if request["keep_ir"] else contextlib.nullcontext():
            yield module.kernel
    finally:
        shutil.rmtree(folder())


def long_name(dtype: str) -> str:
    """A type's name as PyTorch and triton.language spell it: float32 for fp32."""
    return "bool" if dtype == "int1" else dtype.replace("fp", "float").replace("bf16", "bfloat16")


def arguments(request: Header, scalars: list[Any], pointer: Callable[[str, int], object]) -> list[object]:
    """One input set's arguments; `pointer` makes one from a type and a byte offset in the image."""
    values: list[object] = []
    for param, bits in zip(request["params"], scalars, strict=True):
        if "block" in param:
            from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: PLC0415

            base = pointer(param["type"], param["at"])
            values.append(TensorDescriptor(base, bits["sizes"], bits["strides"], param["block"]))
        elif "at" in param:
            values.append(pointer(param["type"], param["at"]))
        else:
            values.append(struct.unpack_from(_SCALAR_CODES[param["type"]], bits.to_bytes(8, "little"))[0])
    return values


def input_sets(request: Header, payload: bytearray) -> Iterator[tuple[list[int], memoryview]]:
    """Each input set's scalars and memory image."""
    size = request["image_size"]
    for i, scalars in enumerate(request["scalars"]):
        yield scalars, memoryview(payload)[i * size : (i + 1) * size]


class _ElementType(collections.UserString):
    """Triton 3.2 would take a str for a signature."""

    @property
    def itemsize(self) -> int:
        return int(re.findall(r"\d+", self.data)[0]) // 8


class Pointer:
    """Stands in for a tensor: the JIT needs its type and address, the interpreter a way to copy it.

    The memory is on the host already, so every copy is the thing itself.
    """

    def __init__(self, dtype: str, address: int) -> None:
        self.dtype = _ElementType(long_name(dtype))
        self.device = "cpu"
        self._address = address % 2**64

    def data_ptr(self) -> int:
        return self._address

    def _itself(self, *_args: object, **_kwargs: object) -> "Pointer":
        return self

    cpu = to = copy_ = set_ = new_empty = untyped_storage = storage_offset = size = stride = _itself
    data = property(_itself)
