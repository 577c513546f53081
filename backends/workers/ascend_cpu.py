"""Worker: lowers the linalg that triton-ascend makes of a kernel for the host, and runs it.

The passes are those of bishengir's CPU runner. Triton's own LLVM makes the machine code, and a C compiler links it.
"""

import _ctypes
import ctypes
import itertools
import mmap
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from triton._C.libtriton import ir, llvm

import ascend
import kernels
from channel import Channel, Header, serve
from machine import limit_memory

_PASSES = (
    "execution-engine-convert-hfusion-to-upstream",
    "execution-engine-convert-hivm-to-upstream",
    "annotation-lowering",
    "func.func(decompose-tensor-concat)",
    "convert-elementwise-to-linalg",
    "empty-tensor-to-alloc-tensor",
    "one-shot-bufferize{allow-return-allocs-from-loops=true}",
    "convert-bufferization-to-memref",
    "convert-linalg-to-loops",
    "memref-expand",
    "expand-strided-metadata",
    "lower-affine",
    "convert-scf-to-cf",
    "arith-expand",
    "convert-math-to-libm",
    "convert-vector-to-llvm",
    "convert-math-to-llvm",
    "finalize-memref-to-llvm{use-generic-functions=true}",
    "convert-func-to-llvm",
    "convert-cf-to-llvm",
    "convert-index-to-llvm",
    "convert-arith-to-llvm",
    "reconcile-unrealized-casts",
)
_COMPILER = os.environ.get("CC", "cc")
_FOLDER = Path(tempfile.gettempdir())
_numbers = itertools.count()


class NotOnCpu(Exception):
    """The linalg is beyond the lowering for the host, which is no fault of the fork's. Its text names what is."""


def lower(linalg: str) -> str:
    """As assembly for the host."""
    if "GenericAtomicRMW" in linalg:  # an attribute that changes what its op means, and that these passes ignore
        raise NotOnCpu("atomic updates")
    lowered = _FOLDER / "kernel.llvm.mlir"
    command = ["bishengir-opt", f"--pass-pipeline=builtin.module({','.join(_PASSES)})", "-o", str(lowered)]
    # A program is one thread here, and has nothing to wait for.
    done = subprocess.run(command, input=linalg.replace("gpu.barrier", "").encode(), stderr=subprocess.PIPE)
    if done.returncode != 0:
        op = re.search(rb"'([a-z_]+\.[\w.]+)'", done.stderr)
        raise NotOnCpu(op[1].decode() if op else "an op of this kernel's linalg")
    if left := re.search(r'(?m)^\s*(?:%\S+ = )?"?((?!llvm\.)[a-z_]+\.[\w.]+)', lowered.read_text()):
        raise NotOnCpu(left[1])
    context, target_context = ir.context(), llvm.context()
    context.disable_multithreading()
    ir.load_dialects(context)
    module = llvm.to_module(ir.parse_mlir_module(str(lowered), context), target_context)
    text = str(module)
    del module  # before its context
    return str(llvm.translate_to_asm(text, f"{platform.machine()}-unknown-linux-gnu", "", "", [], False, False))


def link(assembly: str) -> ctypes.CDLL:
    library = _FOLDER / f"kernel{next(_numbers)}.so"
    command = [_COMPILER, "-shared", "-o", str(library), str(_FOLDER / "runtime.o"), "-x", "assembler", "-", "-lm"]
    subprocess.run(command, input=assembly.encode(), check=True)
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        if routine := re.search(r"undefined symbol: (\S+)", str(error)):  # of the chip's library
            raise NotOnCpu(routine[1]) from error
        raise
    finally:
        library.unlink()


def memref(address: int) -> list[object]:
    """A memref of one axis: where it was allocated, its data, and its offset, size and stride."""
    return [ctypes.c_void_p(address), ctypes.c_void_p(address), *map(ctypes.c_int64, (0, 0, 1))]


def launch(library: ctypes.CDLL, request: Header, scalars: list[int], image: memoryview) -> bytes:
    # A mapping of its own is aligned, and keeps stray writes away from Python's heap.
    with mmap.mmap(-1, len(image)) as memory:
        memory[:] = image
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        arguments = [*memref(0), *memref(0)]  # a lock and a workspace, which only later stages use
        values: list[Any] = kernels.arguments(request, scalars, lambda _, at: at)
        for param, value in zip(request["params"], values, strict=True):
            if "at" in param:
                arguments += memref(start + param["at"])
            elif param["type"] == "fp32":
                arguments.append(ctypes.c_float(value))
            elif value != 1:  # which is compiled in
                arguments.append(ctypes.c_int32(value) if -(2**31) <= value < 2**31 else ctypes.c_int64(value))
        grid = request["grid"]
        for z, y, x in itertools.product(*map(range, reversed(grid))):
            library.kernel(*arguments, *map(ctypes.c_int32, (*grid, x, y, z)))
            library.release_all()
        return memory[:]


def handle(channel: Channel, request: Header, payload: bytearray) -> bool:
    try:
        linalg = ascend.to_linalg(request, sys.argv[1])
    except Exception as error:
        ascend.report(channel, error)
        return False
    try:
        library = link(lower(linalg))
    except NotOnCpu as error:
        channel.skip("missing_op", str(error))
    else:
        channel.send("compiled")
        for scalars, image in kernels.input_sets(request, payload):
            channel.send("ran", launch(library, request, scalars, image))
        _ctypes.dlclose(library._handle)
    return not kernels.has_switches(request)


def main() -> None:
    limit_memory()
    ascend.compile_for(sys.argv[1])
    for program, source in (("bishengir-opt", "install ascendnpu-ir in the toolchain"), (_COMPILER, "a C compiler")):
        if not shutil.which(program):
            Channel().send("error", text=f"there is no {program} ({source})")
            return
    runtime = Path(__file__).with_name("ascend_cpu_runtime.c")
    subprocess.run([_COMPILER, "-O1", "-fPIC", "-c", runtime, "-o", _FOLDER / "runtime.o"], check=True)
    llvm.init_targets()
    ascend.warm_up(sys.argv[1])
    serve(handle)


if __name__ == "__main__":
    main()
