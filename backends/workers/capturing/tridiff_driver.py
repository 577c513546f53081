"""A driver for Triton on a machine without a GPU. It loads nothing, since `tridiff check` makes the launches."""

import types
from typing import Any

import triton
from tridiff_gpus import properties
from tridiff_imports import cubin_reader
from triton.backends.compiler import GPUTarget


def _refuse(*_args: object, **_kwargs: object) -> None:
    raise RuntimeError("there is no GPU, and tridiff cannot simulate this launch")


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
