"""Compiles a module of Triton's IR, or a crash reproducer, in place of a kernel's source."""

import re
from typing import Any

import triton
from triton._C.libtriton import ir

import adapter
import kernels
from channel import Header


def _options(text: str) -> dict[str, int]:
    """Those that a reproducer's pipeline or a module's attributes state."""
    names = ("num_warps", "num_ctas", "num_stages")
    found = {name: re.search(name.replace("_", "-") + r'"? ?= ?(\d+)', text) for name in names}
    return {name: int(match[1]) for name, match in found.items() if match}


def _parse(backend: Any, text: str) -> Any:
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    path = kernels.folder() / "kernel.mlir"
    path.write_text(text)
    module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return module


def read(request: Header) -> dict[str, str]:
    """The module in both of MLIR's forms."""
    with kernels.loaded(request):
        backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
        module = _parse(backend, request["module"].partition("{-#")[0])
        return {"text": adapter.plain_text(module), "generic": adapter.generic_text(module)}


def compile_module(request: Header) -> None:
    """Runs the stages that the module has still before it."""
    text, _, pipeline = request["module"].partition("{-#")
    with kernels.loaded(request):
        target = triton.runtime.driver.active.get_current_target()
        backend = triton.compiler.make_backend(target)
        options = backend.parse_options(_options(pipeline + text))
        stages = adapter.stages_of(backend, options)
        is_fresh = "triton-combine" in pipeline or "tt.make_tensor_ptr" in text
        first = "llir" if "ttg.num-warps" in text else "ttir" if is_fresh else "ttgir"
        result = _parse(backend, text)
        metadata = {"hash": "", "target": target, **vars(options)}
        for name in list(stages)[list(stages).index(first) :]:
            result = stages[name](result, metadata)
