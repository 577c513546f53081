"""Worker: compiles kernels for a CUDA architecture, specializing arguments as a launch would."""

import os
import sys
import tempfile

import adapter
import cubin
import features
import kernels
import modules
import steps
from channel import Channel, Header, serve
from machine import limit_memory, watch_for_kills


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
            "kernel": adapter.launch_facts(kernel, compiled),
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


def compile_request(request: Header) -> tuple[str, dict[str, object], bytes]:
    """The reply's status, fields and payload."""
    if "module" in request:
        modules.compile_module(request)
        return "compiled module", {}, b""
    return "compiled", *compile_kernel(request)


def compile_in_steps(channel: Channel, request: Header) -> tuple[str, dict[str, object], bytes]:
    llvm = steps.Llvm(channel, keeps_each_pass=request["steps"] == "llvm")
    with steps.Steps(channel).watching(), llvm.watching():
        status, fields, code = compile_request(request)
    channel.send("running", stage="unknown")
    return status, fields | {"llvm": llvm.ptx()}, code


def handle(channel: Channel, request: Header, payload: bytearray) -> bool:
    try:
        if payload:
            channel.send("lowered", steps.lower(request, payload.decode()).encode())
        elif "only_reads" in request:
            channel.send("read", b"", **modules.read(request))
        else:
            status, fields, code = (
                compile_in_steps(channel, request) if "steps" in request else compile_request(request)
            )
            channel.send(status, code, **fields)
    except OutOfTensorMemory:
        channel.skip("resources", "tensor memory")
    return not kernels.has_switches(request)


if __name__ == "__main__":
    limit_memory()
    watch_for_kills()  # it compiles once before it serves
    serve(handle, passes=warm_up(int(sys.argv[1])))
