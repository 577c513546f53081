"""Answers for the GPU that is not there: torch.cuda, torch.accelerator, the generators, torch.load and the profiler."""

import contextlib
import sys
import time
import types
from collections.abc import Callable
from typing import Any

from tridiff_gpus import properties
from tridiff_placement import is_cuda
from tridiff_torch import replace


class _Stream(contextlib.nullcontext[None]):
    """Also an event, and the context that selects a device or a stream. Nothing is ever pending."""

    cuda_stream = 0

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        super().__init__()
        self._time = 0.0

    def record(self, *_args: object) -> None:
        self._time = time.perf_counter()

    def record_event(self, event: "_Stream | None" = None) -> "_Stream":
        event = event or sys.modules["torch"].cuda.Event()
        event.record()
        return event

    def elapsed_time(self, end: "_Stream") -> float:
        return 1e3 * (end._time - self._time)

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def synchronize(self, *_args: object) -> None:
        pass

    wait = wait_stream = wait_event = synchronize


def _answer_for_gpu(torch: Any, gpu: types.SimpleNamespace) -> None:
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_accelerator": torch.device("cuda"),
        **dict.fromkeys(("current_device", "current_device_index", "current_device_idx"), 0),
        "current_stream": _Stream(),
        "default_stream": _Stream(),
        "get_device_properties": gpu,
        "get_device_name": gpu.name,
        "get_device_capability": (gpu.major, gpu.minor),
        **dict.fromkeys(("mem_get_info", "get_memory_info"), (gpu.total_memory, gpu.total_memory)),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), 0),
        **dict.fromkeys(("init", "synchronize", "set_device", "set_stream", "empty_cache")),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_accumulated_memory_stats")),
        **dict.fromkeys(("set_device_index", "set_device_idx")),
    }

    def giving(answer: object) -> Callable[..., object]:
        return lambda *_args, **_kwargs: answer

    accelerator = getattr(torch, "accelerator", types.SimpleNamespace())
    for name, answer in answers.items():
        for module in (torch.cuda, torch.cuda.memory, accelerator, getattr(accelerator, "memory", None)):
            # The accelerator's function of this name lists the types that it supports.
            if hasattr(module, name) and (module, name) != (accelerator, "get_device_capability"):
                setattr(module, name, giving(answer))
    for name in ("Stream", "Event", "device", "device_of", "stream"):
        setattr(torch.cuda, name, type(name, (_Stream,), {"__module__": "torch.cuda"}))
    accelerator.device_index = torch.cuda.device
    torch._C._cuda_getCurrentRawStream = giving(_Stream.cuda_stream)
    torch.version.cuda = torch.version.cuda or "12.8"


def _share_generator(torch: Any) -> None:
    """The CPU's generator makes all random numbers, so CUDA's seeds and states are its own."""
    torch.cuda.default_generators = (torch.default_generator,)
    vars(torch.cuda.random).update(
        _lazy_init=lambda: None,
        _lazy_call=lambda call, **_kwargs: call(),
        current_device=lambda: 0,
        device_count=lambda: 1,
    )
    real_generator = torch.Generator

    class AnyGenerator(type):
        def __call__(cls, device: object = "cpu") -> Any:
            return real_generator("cpu" if is_cuda(device) else device)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real_generator)

    torch.Generator = AnyGenerator("Generator", (), {"__module__": "torch"})


def _profiling_cpu(original: Callable[..., None]) -> Callable[..., None]:
    def start(*args: object, **kwargs: object) -> None:
        if kwargs.pop("use_cuda", False) or kwargs.get("use_device") == "cuda":
            kwargs |= {"use_device": None, "use_cpu": True}
        original(*args, **kwargs)

    return start


def install_cuda_api(torch: Any, arch: str) -> None:
    _answer_for_gpu(torch, properties(arch))
    _share_generator(torch)
    replace(torch.autograd.profiler.profile, "__init__", _profiling_cpu)
    # PyTorch's own way to restore a storage to CUDA has the priority 20, and the lower number goes first.
    torch.serialization.register_package(
        19, lambda _storage: None, lambda storage, location: storage if is_cuda(location) else None
    )
    # A DataLoader's worker asks for shared memory on the device that its tensors claim.
    new_shared = torch.UntypedStorage._new_shared
    torch.UntypedStorage._new_shared = staticmethod(lambda size, **_kwargs: new_shared(size))
