"""Worker: launches kernels the ordinary way, with PyTorch tensors on the named device."""

import sys

import torch
import triton
import triton.language as tl

import kernels
from channel import Channel, Header, serve

DEVICE = sys.argv[1]


def allocate(size: int, *_alignment_and_stream: object) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device=DEVICE)


def tensor_at(memory: torch.Tensor, dtype: str, at: int) -> object:
    name = kernels.long_name(dtype)
    if hasattr(torch, name):
        return memory[at:].view(getattr(torch, name))
    return triton.reinterpret(memory[at:], getattr(tl, name))


def describe_device(channel: Channel) -> None:
    devices = getattr(torch, DEVICE)
    if not devices.is_available():
        channel.send("error", text=f"PyTorch {torch.__version__} finds no {DEVICE} device")
        return
    major, minor = devices.get_device_capability()
    driver = f"PyTorch {torch.__version__}"
    channel.send("device", name=devices.get_device_name(), capability=10 * major + minor, driver=driver)


def handle(channel: Channel, request: Header, payload: bytearray) -> bool:
    if "device" in request:
        describe_device(channel)
        return True
    grid, options = tuple(request["grid"]), request["options"]
    gap = request["gap"]
    try:
        whole = allocate(gap + request["image_size"])
    except torch.OutOfMemoryError:
        if not gap:
            raise
        channel.send("skipped", text="out of resources")
        return True
    memory = whole[gap:]
    with kernels.loaded(request) as kernel:
        for i, (scalars, image) in enumerate(kernels.input_sets(request, payload)):
            arguments = kernels.arguments(request, scalars, lambda dtype, at: tensor_at(whole, dtype, gap + at))
            if i == 0:
                kernel.run(*arguments, grid=grid, warmup=True, **options)
                channel.send("compiled")
            try:
                memory.copy_(torch.frombuffer(image, dtype=torch.uint8))
                kernel[grid](*arguments, **options)
                getattr(torch, DEVICE).synchronize()
            except triton.OutOfResources:
                channel.send("skipped", text="out of resources")
                break
            except RuntimeError as error:
                if "device-side assert triggered" not in str(error):
                    raise
                channel.send("trapped", text=str(error))
                return False
            channel.send("ran", memory.cpu().numpy().tobytes())
    return not kernels.has_switches(request) and not gap  # PyTorch would keep the gap's memory


if __name__ == "__main__":
    if hasattr(triton, "set_allocator"):
        triton.set_allocator(allocate)  # for tensor descriptors
    # The device is first touched in the forked child, which a fault then takes along.
    serve(handle)
