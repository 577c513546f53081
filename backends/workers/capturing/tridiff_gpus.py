"""What a script is told about the GPU that `tridiff check` simulates."""

import os
import types

# Of the best-known GPU of each architecture: its multiprocessors, and the KiB of shared memory that a block may have.
_GPUS = {
    80: ("A100", 108, 163),
    86: ("A10", 72, 99),
    89: ("L40", 142, 99),
    90: ("H100", 132, 227),
    100: ("B200", 148, 227),
    120: ("GeForce RTX 5090", 170, 99),
}


def properties(arch: str) -> types.SimpleNamespace:
    """With the names of torch.cuda.get_device_properties()."""
    capability = int(arch.removeprefix("sm_"))
    name, multiprocessors, shared = _GPUS[max(each for each in _GPUS if each <= capability)]
    return types.SimpleNamespace(
        name=f"NVIDIA {name} (simulated)",
        major=capability // 10,
        minor=capability % 10,
        multi_processor_count=multiprocessors,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=shared << 10,
        shared_memory_per_multiprocessor=(shared + 1) << 10,
        regs_per_multiprocessor=1 << 16,
        max_threads_per_multi_processor=2048 if shared > 99 else 1536,
        warp_size=32,
        total_memory=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        L2_cache_size=40 << 20,
        clock_rate=1_500_000,
        memory_clock_rate=1_500_000,
        memory_bus_width=5120,
        gcnArchName="",
    )
