"""Worker: launches kernels the ordinary way, with PyTorch tensors on the named device: cuda or npu.

An NPU's errors can be silent, so on either device a launch counts only if the device still works after it.
"""

import ctypes
import functools
import importlib
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl

import ascend
import kernels
from channel import Channel, Header, serve

DEVICE = sys.argv[1]
# Holds what Triton builds once for a device. For an NPU that is a precompiled header of PyTorch's.
WARM_CACHE = Path(tempfile.gettempdir(), "warm")
# What PyTorch and Triton's launcher say when another process has the device or its memory.
BUSY = re.compile(r"(CUDA|NPU)( error:|\]:)? out of memory|busy or unavailable")


@triton.jit
def canary(flag):  # type: ignore[no-untyped-def]
    tl.store(flag, 1)


def allocate(size: int, *_alignment_and_stream: object) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device=DEVICE)


def tensor_at(memory: torch.Tensor, dtype: str, at: int) -> object:
    name = kernels.long_name(dtype)
    if hasattr(torch, name):
        return memory[at:].view(getattr(torch, name))
    return triton.reinterpret(memory[at:], getattr(tl, name))


@functools.cache
def chip() -> str:
    """Empty for a GPU."""
    return str(triton.runtime.driver.active.get_current_target().arch) if DEVICE == "npu" else ""


def check_device() -> None:
    """Waits for the device, and has it write a word."""
    getattr(torch, DEVICE).synchronize()
    ctypes.CDLL(None).fflush(None)  # a launcher's complaints, which it only prints
    flag = torch.zeros(1, dtype=torch.int32).to(DEVICE)
    canary[(1,)](flag, **ascend.options_for(chip()))
    if flag.cpu().item() != 1:
        raise RuntimeError("the device no longer runs kernels")


def devices_alike() -> list[int]:
    """Those that run the first one's code."""
    devices = getattr(torch, DEVICE)
    return [i for i in range(devices.device_count()) if devices.get_device_name(i) == devices.get_device_name(0)]


@functools.cache
def warm_up() -> None:
    alike = devices_alike()
    getattr(torch, DEVICE).set_device(alike[int(os.environ["TRIDIFF_WORKER"]) % len(alike)])
    os.environ["TRITON_CACHE_DIR"] = str(WARM_CACHE)
    check_device()


def describe_device(channel: Channel) -> None:
    devices = getattr(torch, DEVICE)
    if DEVICE == "cuda" and getattr(torch.version, "hip", None):  # which calls an AMD GPU "cuda" too
        channel.send("no_device", text=f"PyTorch {torch.__version__} is for AMD GPUs, which tridiff does not test")
        return
    if not devices.is_available():
        channel.send("no_device", text=f"PyTorch {torch.__version__} finds no {DEVICE} device")
        return
    warm_up()
    major, minor = (0, 0) if chip() else devices.get_device_capability()
    driver = f"PyTorch {torch.__version__}" + (f", CANN {ascend.cann_version()}" if chip() else "")
    channel.send(
        "device",
        name=devices.get_device_name(),
        capability=10 * major + minor,
        chip=chip(),
        driver=driver,
        count=len(devices_alike()),
    )


def compiles(channel: Channel, kernel: Any, arguments: list[object], options: dict[str, object]) -> bool:
    try:
        kernel.run(*arguments, grid=(1,), warmup=True, **options)
    except Exception as error:
        if not chip():
            raise
        ascend.report(channel, error)
        return False
    channel.send("compiled")
    return True


def launch(channel: Channel, request: Header, payload: bytearray) -> bool:
    warm_up()
    grid, options = tuple(request["grid"]), ascend.for_chip(request, chip())["options"]
    gap = request["gap"]
    try:
        whole = allocate(gap + request["image_size"])
    except RuntimeError as error:
        if not gap or "out of memory" not in str(error):
            raise
        channel.skip("free_memory")
        return True
    memory = whole[gap:]
    with kernels.loaded(request) as kernel:
        for built in WARM_CACHE.iterdir():
            if not (link := Path(os.environ["TRITON_CACHE_DIR"], built.name)).exists():
                link.symlink_to(built)
        for i, (scalars, image) in enumerate(kernels.input_sets(request, payload)):
            arguments = kernels.arguments(request, scalars, lambda dtype, at: tensor_at(whole, dtype, gap + at))
            if i == 0 and not compiles(channel, kernel, arguments, options):
                return False
            try:
                memory.copy_(torch.frombuffer(image, dtype=torch.uint8))
                kernel[grid](*arguments, **options)
                check_device()
            except triton.OutOfResources as error:
                channel.skip("resources", error.name)
                break
            except RuntimeError as error:
                if "device-side assert triggered" not in str(error):
                    raise
                channel.send("trapped", text=str(error))
                return False
            after = memory.cpu().numpy().tobytes()
            # Where the markers are all still there, what was printed may say why.
            channel.send("ran", after, **({"text": "the launch wrote nothing"} if after == image else {}))
    return not kernels.has_switches(request) and not gap  # PyTorch would keep the gap's memory


def handle(channel: Channel, request: Header, payload: bytearray) -> bool:
    try:
        if "device" not in request:
            return launch(channel, request, payload)
        describe_device(channel)
        return True
    except ascend.NoHivmc as error:
        channel.send("unusable", text=str(error))
    except RuntimeError as error:
        if not (busy := BUSY.search(str(error))):
            raise
        channel.send("busy", text=f"PyTorch's {DEVICE} device is busy ({busy[0]})")
    return False


if __name__ == "__main__":
    if DEVICE == "npu":
        ascend.find_tools()
        ascend.watch_tools(launching=True)
        importlib.import_module("torch_npu")
    if hasattr(triton, "set_allocator"):
        triton.set_allocator(allocate)  # for tensor descriptors
    # The device is first touched in the forked child, which a fault then takes along.
    serve(handle)
