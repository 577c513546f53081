"""A driver for Triton on a machine without a GPU. It loads nothing, since `tridiff check` makes the launches."""

import math
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

import triton
from tridiff_gpus import properties
from tridiff_imports import cubin_reader
from tridiff_placement import Place, place_of
from tridiff_tensors import unwrapped
from triton.backends.compiler import GPUTarget


def _refuse(*_args: object, **_kwargs: object) -> None:
    raise RuntimeError("there is no GPU, and tridiff cannot simulate this launch")


def _flattened(declared: Any, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(declared, tuple):
        for each in zip(declared, value, strict=False):
            yield from _flattened(*each)
    else:
        yield declared, value


def _refuse_host_tensors(compiled: Any, values: tuple[Any, ...]) -> None:
    """Only beside a tensor that is certainly on the GPU, since a launch that is all on the CPU is simulated."""
    signature = tuple(compiled.src.signature.values())
    places = {
        index: place_of(unwrapped(value))
        for index, (declared, value) in enumerate(_flattened(signature, values[len(values) - len(signature) :]))
        if declared.startswith("*") and hasattr(value, "data_ptr") and value.data_ptr()
    }
    if Place(is_on_host=False, is_certain=True) in places.values():
        for index, place in places.items():
            if place.is_on_host and place.is_certain:
                raise ValueError(f"Pointer argument (at {index}) cannot be accessed from Triton (cpu tensor?)")


def check_launch(compiled: Any, values: tuple[Any, ...]) -> None:
    """Raises what Triton's launcher would raise on a GPU, given these values. The interpreter has no launcher."""
    if os.environ.get("TRITON_INTERPRET") == "1":
        return
    metadata = compiled.metadata
    if size := getattr(metadata, "global_scratch_size", 0):
        # The simulator has scratch memory of its own, but Triton's default allocator raises.
        allocator = triton.runtime._allocation._allocator
        allocate = allocator.get() if hasattr(allocator, "get") else allocator
        allocate(math.prod(values[:3]) * metadata.num_ctas * size, metadata.global_scratch_align, values[3])
    if "torch" in sys.modules:
        _refuse_host_tensors(compiled, values)


def install_driver(arch: str) -> None:
    gpu = properties(arch)
    facts = {
        "max_shared_mem": gpu.shared_memory_per_block_optin,
        "max_num_regs": gpu.regs_per_multiprocessor,
        "multiprocessor_count": gpu.multi_processor_count,
        "warpSize": gpu.warp_size,
        "sm_clock_rate": gpu.clock_rate,
        "mem_clock_rate": gpu.memory_clock_rate,
        "mem_bus_width": gpu.memory_bus_width,
    }

    reader = cubin_reader()

    def load_binary(_name: str, cubin: bytes, *_more: object) -> tuple[int, ...]:
        registers = reader["registers"](cubin)
        most_threads = min(gpu.regs_per_multiprocessor // (-(-max(registers, 1) // 8) * 8) // 128 * 128, 1024)
        loaded = (1, 1, registers, reader["spilled_bytes"](cubin) // 4, most_threads)
        return (
            loaded if "n_max_threads" in triton.compiler.CompiledKernel._init_handles.__code__.co_names else loaded[:4]
        )

    driver_class = triton.backends.backends["nvidia"].driver
    driver: Any = driver_class.__new__(driver_class)
    vars(driver).update(
        utils=types.SimpleNamespace(
            load_binary=load_binary,
            unload_module=lambda _module: None,
            get_device_properties=lambda _device: facts,
            set_printf_fifo_size=lambda _size: None,
        ),
        launcher_cls=lambda _source, _metadata: _refuse,
        get_current_device=lambda: 0,
        set_current_device=lambda _device: None,
        get_current_stream=lambda _device=None: 0,
        get_device_capability=lambda _device=None: (gpu.major, gpu.minor),
        get_current_target=lambda: GPUTarget("cuda", 10 * gpu.major + gpu.minor, gpu.warp_size),
    )
    triton.runtime.driver.set_active(driver)
    vars(triton.runtime.driver).update(default=driver, _default=driver)
