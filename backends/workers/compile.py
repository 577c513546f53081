"""Worker: compiles kernels for a CUDA architecture, specializing arguments as a launch would."""

import os
import sys
import tempfile
from collections.abc import Callable, Mapping

import adapter
import cubin
import features
import kernels
import modules
import steps
from channel import Channel, Header, serve
from machine import limit_memory, watch_for_kills

Reply = tuple[str, Mapping[str, object], bytes]  # its status, fields and payload


class OutOfTensorMemory(Exception):
    """Triton's launcher would refuse the kernel."""


def processor_seconds() -> float:
    """With those of ptxas. Unlike the clock's, they say little about how busy the machine is."""
    return sum(os.times()[:4])


def compile_kernel(request: Header) -> tuple[dict[str, object], bytes]:
    """The facts needed to launch the request's kernel, the compilation's features and costs, the cubin and the PTX."""
    with kernels.loaded(request) as kernel:
        # Images start on a 256-byte boundary, so an offset has the alignment of its address.
        arguments = kernels.arguments(request, request["scalars"][0], kernels.Pointer)
        start = processor_seconds()
        compiled = kernel.run(*arguments, grid=(1,), warmup=True, **request["options"])
        seconds = processor_seconds() - start
        if adapter.exceeds_tensor_memory(compiled):
            raise OutOfTensorMemory
        code = compiled.asm["cubin"]
        return {
            "kernel": adapter.launch_facts(kernel, compiled, arguments),
            "features": features.read(compiled.asm["ttgir"], compiled.asm["ptx"]),
            "digest": cubin.digest(code, os.fsencode(tempfile.gettempdir())),
            "seconds": seconds,
            "spilled": cubin.spilled_bytes(code),
            "registers": cubin.registers(code),
            "cubin_size": len(code),
        }, code + compiled.asm["ptx"].partition("\t.section\t.debug")[0].encode()


def warm_up(capability: int) -> list[str]:
    """Compile once, so that forked children start warm. Returns the passes that ran."""
    adapter.compile_for("cuda", capability)
    adapter.skip_installation_hash()
    adapter.specialize_without_torch()
    os.environ["TRITON_CACHE_MANAGER"] = "brief_cache:BriefCache"
    with adapter.recording_passes() as passes:
        compile_kernel(kernels.WARM_UP)
    return passes


def compile_module(request: Header) -> Reply:
    modules.compile_module(request)
    return "compiled in part", {}, b""


def compile_through(request: Header, stage: str) -> Reply:
    with steps.stopping_after(stage):
        compile_kernel(request)
    return "compiled in part", {}, b""


def in_steps(channel: Channel, request: Header, compile_whole: Callable[[], Reply]) -> Reply:
    llvm = steps.Llvm(channel, keeps_each_pass=request["each_llvm_pass"])
    with steps.Steps(channel).watching(), llvm.watching():
        status, fields, code = compile_whole()
    channel.send("running", stage="unknown")
    return status, {**fields, "llvm": llvm.ptx()}, code


def handle(channel: Channel, request: Header, payload: bytearray) -> bool:
    answers: dict[str, Callable[[], Reply]] = {
        "kernel": lambda: ("compiled", *compile_kernel(request)),
        "kernel through passes": lambda: compile_through(request, "passes"),
        "kernel through lowering": lambda: compile_through(request, "lowering"),
        "module": lambda: compile_module(request),
        "kernel in steps": lambda: in_steps(channel, request, answers["kernel"]),
        "module in steps": lambda: in_steps(channel, request, answers["module"]),
        "read": lambda: ("read", modules.read(request), b""),
        "lower": lambda: ("lowered", {}, steps.lower(request, payload.decode()).encode()),
        "axis facts": lambda: ("analysed", {"facts": modules.axis_facts(request, payload.decode())}, b""),
        "assemble": lambda: ("assembled", {}, modules.assemble(request, payload.decode())),
    }
    try:
        status, fields, code = answers[request["kind"]]()
        channel.send(status, code, **fields)
    except OutOfTensorMemory:
        channel.skip("resources", "tensor memory")
    return not kernels.has_switches(request)


if __name__ == "__main__":
    limit_memory()
    watch_for_kills()  # it compiles once before it serves
    serve(handle, passes=warm_up(int(sys.argv[1])))
