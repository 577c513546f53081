"""Compiles a kernel stage by stage, which needs no driver. It probes for the APIs of Triton 3.2 and of 3.6."""

import hashlib
import inspect
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import triton
from triton._C.libtriton import ir

import kernels
from channel import Header


class _Specialized(BaseException):
    """Carries what the JIT would have compiled."""


def _specialize(kernel: Any, request: Header) -> tuple[Any, ...]:
    def intercept(source: Any, target: Any, options: dict[str, Any]) -> None:
        raise _Specialized(source, target, options)

    # Images start on a 256-byte boundary, so an offset has the alignment of its address.
    arguments = kernels.arguments(request, request["scalars"][0], kernels.Pointer)
    try:
        with mock.patch.object(triton.compiler, "compile", intercept):
            kernel.run(*arguments, grid=(1,), warmup=True, **request["options"])
    except _Specialized as specialized:
        return specialized.args
    raise RuntimeError("the JIT did not ask for a compilation")


def _call(function: Callable[..., Any], **offered: object) -> Any:
    return function(**{name: offered[name] for name in inspect.signature(function).parameters})


def run(request: Header) -> Iterator[tuple[str, Any]]:
    """The name and the result of each stage of the request's kernel, as it ends."""
    with kernels.loaded(request) as kernel:
        source, target, given = _specialize(kernel, request)
        backend = triton.compiler.make_backend(target)
        options = backend.parse_options(given)
        stages: dict[str, Any] = {}
        _call(backend.add_stages, stages=stages, options=options, language=getattr(source, "language", None))
        context = ir.context()
        if hasattr(context, "disable_multithreading"):  # later releases start none
            context.disable_multithreading()
        ir.load_dialects(context)
        backend.load_dialects(context)
        result = _call(
            source.make_ir,
            target=target,
            options=options,
            codegen_fns=_call(backend.get_codegen_implementation, options=options),
            module_map=backend.get_module_map(),
            context=context,
        )
        # The options' own hash needs CANN in triton-ascend 3.6.
        metadata = {"hash": hashlib.sha256(request["source"].encode()).hexdigest(), "target": target, **vars(options)}
        for name, stage in stages.items():
            result = stage(result, metadata)
            if not isinstance(result, bytes):
                Path(os.environ["TRITON_CACHE_DIR"], f"kernel.{name}").write_text(str(result))
            yield name, result
