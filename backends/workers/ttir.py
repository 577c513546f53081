"""Worker: gives a kernel's TTIR as the front end makes it, before any pass has run, in MLIR's generic form."""

import sys
from typing import Any

from triton._C.libtriton import ir
from triton.compiler import ASTSource, CompilationError

import adapter
import kernels
from channel import Channel, Header, serve
from machine import limit_memory


class Made(BaseException):
    """Ends a compilation, with the text and the positions of the arguments that are not constants."""


def generic_text(module: Any) -> str:
    """Triton has no switch for the generic form, but MLIR falls back on it for a module that does not verify."""
    builder = ir.builder(module.context)
    unfinished = builder.get_or_insert_function(module, "unfinished", builder.get_function_ty([], []), "private", False)
    module.push_back(unfinished)
    unfinished.add_entry_block()
    return str(module.str())


def stop_after_front_end() -> None:
    make_ir = ASTSource.make_ir

    def make_and_stop(source: Any, *args: object) -> None:
        passed = [
            i
            for i, name in enumerate(source.fn.arg_names)
            if source.signature.get(name, "constexpr") != "constexpr" and name not in source.constants
        ]
        raise Made(generic_text(make_ir(source, *args)), passed)

    ASTSource.make_ir = make_and_stop


def handle(channel: Channel, request: Header, _payload: bytearray) -> bool:
    with kernels.loaded(request) as kernel:
        try:
            arguments = kernels.arguments(request, request["scalars"][0], kernels.Pointer)
            kernel.run(*arguments, grid=(1,), warmup=True, **request["options"])
            channel.send("refused", reason="it makes no TTIR, as for a kernel in Gluon")
        except Made as made:
            channel.send("made", made.args[0].encode(), passed=made.args[1])
        except CompilationError as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            channel.send("refused", reason=getattr(cause, "error_message", None) or str(cause) or type(cause).__name__)
    return True


if __name__ == "__main__":
    limit_memory()
    arch = sys.argv[1]
    adapter.compile_for(*(("cuda", int(arch)) if arch.isdigit() else ("npu", arch)))
    stop_after_front_end()
    serve(handle)
