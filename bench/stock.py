"""A worker of throughput_bench: compiles with Triton as it comes, and times triton.compile alone."""

import os
import sys
import tempfile
import time
from typing import Any

import triton

import adapter
import cubin
import kernels
from channel import Channel, Header, serve

stock_compile = triton.compiler.compile
spent: list[float] = []


def timed_compile(*args: Any, **kwargs: Any) -> Any:
    start = time.perf_counter()
    compiled = stock_compile(*args, **kwargs)
    spent.append(time.perf_counter() - start)
    return compiled


def compile_kernel(request: Header) -> dict[str, object]:
    with kernels.loaded(request) as kernel:
        arguments = kernels.arguments(request, request["scalars"][0], kernels.Pointer)
        compiled = kernel.run(*arguments, grid=(1,), warmup=True, **request["options"])
        return {
            "seconds": spent.pop(),
            "kernel": adapter.launch_facts(kernel, compiled, arguments),
            "digest": cubin.digest(compiled.asm["cubin"], os.fsencode(tempfile.gettempdir())),
        }


def handle(channel: Channel, request: Header, _payload: bytearray) -> bool:
    channel.send("compiled", b"", **compile_kernel(request))
    return True


if __name__ == "__main__":
    triton.compiler.compile = timed_compile
    adapter.compile_for("cuda", int(sys.argv[1]))
    compile_kernel(kernels.WARM_UP)
    serve(handle)
