"""Gives the compiler a module of Triton's IR, a crash reproducer or PTX, in place of a kernel's source."""

import json
import re
from typing import Any

import triton
from triton._C.libtriton import ir, passes

import adapter
import kernels
import steps
from channel import Header

_AXIS_FACTS = re.compile(
    r"Considering op: .*\btridiff\.probe = (\d+).*\n"
    r".*axis info of pointer: contiguity = (\[.*?\]), divisibility = (\[.*?\]), constancy = (\[.*?\])"
)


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


def axis_facts(request: Header, text: str) -> list[list[object]]:
    """For each load with the attribute tridiff.probe: that number, and what the coalescing pass logs of its pointers.

    A Triton that was built without assertions logs nothing.
    """
    # The pass logs each pair of related accesses, and walks the whole module for every line. Stores have no facts.
    text = re.sub(r'"tt\.store"\(.*', "", text)

    def coalesce() -> None:
        module = _parse(triton.compiler.make_backend(triton.runtime.driver.active.get_current_target()), text)
        manager = ir.pass_manager(module.context)
        passes.ttgpuir.add_coalesce(manager)
        manager.run(module, "axis facts")

    with kernels.loaded(request):
        log = steps.debug_log(coalesce, TRITON_LLVM_DEBUG_ONLY="tritongpu-coalesce")
    return [[json.loads(part) for part in found] for found in _AXIS_FACTS.findall(log)]


def assemble(request: Header, ptx: str) -> bytes:
    """The cubin that Triton makes of the PTX, with the request's options."""
    with kernels.loaded(request):
        backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
        return bytes(adapter.stages_of(backend, backend.parse_options(request["options"]))["cubin"](ptx, {}))
