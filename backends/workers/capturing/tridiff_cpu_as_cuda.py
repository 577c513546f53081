"""Lets a script that says device="cuda" run without a GPU. Its tensors lie on the CPU, and claim to be on cuda:0."""

import contextlib
import functools
import time
import types
from collections.abc import Callable
from typing import Any

from tridiff_gpus import properties
from tridiff_torch import replace

_MAKERS = """arange as_tensor asarray bartlett_window blackman_window empty empty_permuted empty_strided eye full
hamming_window hann_window kaiser_window linspace logspace normal ones rand randint randn randperm scalar_tensor
sparse_coo_tensor tensor tril_indices triu_indices zeros"""
_LIKES = "empty_like full_like ones_like rand_like randint_like randn_like zeros_like"
_METHODS = "new_empty new_empty_strided new_full new_ones new_tensor new_zeros"


def _is_cuda(device: object) -> bool:
    return type(device) is int or str(device).startswith("cuda")


def _on_host(tensor: Any) -> Any:
    """Marks a tensor that the script means to be on the CPU, so that moving it to the GPU makes a copy."""
    with contextlib.suppress(RuntimeError, NotImplementedError):  # it has no storage
        tensor.untyped_storage().tridiff_is_on_host = True
    return tensor


def _is_on_host(tensor: Any) -> bool:
    with contextlib.suppress(RuntimeError, NotImplementedError):
        return hasattr(tensor.untyped_storage(), "tridiff_is_on_host")
    return False


def _move_tensors(torch: Any) -> None:
    default_device = torch.utils._device
    to, real_device, gpu = torch.Tensor.to, torch._C.TensorBase.device, torch.device("cuda", 0)

    def making(is_on_host_by_default: bool, original: Callable[..., Any]) -> Callable[..., Any]:
        def make(*args: object, **kwargs: object) -> Any:
            kwargs.pop("pin_memory", None)
            device = kwargs.get("device")
            if _is_cuda(device):
                return original(*args, **kwargs | {"device": "cpu"})
            tensor = original(*args, **kwargs)
            has_default = default_device.CURRENT_DEVICE is not None
            is_host = str(device) == "cpu" or (device is None and is_on_host_by_default and not has_default)
            return _on_host(tensor) if is_host and not any(tensor is each for each in args) else tensor

        return make

    def moved(self: Any, *args: object, **kwargs: Any) -> Any:
        names_device = bool(args) and isinstance(args[0], str | int | torch.device)
        device = args[0] if names_device else kwargs.get("device")
        if not _is_cuda(device) and str(device) != "cpu":
            return to(self, *args, **kwargs)
        args, kwargs = (("cpu", *args[1:]), kwargs) if names_device else (args, kwargs | {"device": "cpu"})
        result = to(self, *args, **kwargs)
        if result is self and _is_cuda(device) == _is_on_host(self):
            result = self.clone()
        return result if _is_cuda(device) else _on_host(result)

    for owner, names, is_on_host in ((torch, _MAKERS, True), (torch, _LIKES, False), (torch.Tensor, _METHODS, False)):
        for name in names.split():
            replace(owner, name, functools.partial(making, is_on_host))
    replace(torch, "from_numpy", lambda original: lambda array: _on_host(original(array)))
    torch.Tensor.to = moved
    torch.Tensor.cuda = lambda self, *_args, **_kwargs: moved(self, "cuda")
    torch.Tensor.cpu = lambda self, *_args, **_kwargs: moved(self, "cpu")
    torch.Tensor.pin_memory = lambda self, *_args: self
    torch.Tensor.record_stream = lambda _self, _stream: None
    torch.Tensor.get_device = lambda _self: 0
    torch.Tensor.is_cuda = property(lambda self: not self.is_meta)
    torch.Tensor.device = property(lambda self: real_device.__get__(self) if self.is_meta else gpu)

    set_default, start_autocast = default_device.DeviceContext.__init__, torch.autocast.__init__
    default_device.DeviceContext.__init__ = lambda self, device: set_default(
        self, "cpu" if _is_cuda(device) else device
    )

    def autocast(self: Any, device_type: str, dtype: object = None, *args: object, **kwargs: object) -> None:
        if _is_cuda(device_type):
            device_type, dtype = "cpu", dtype or torch.float16
        start_autocast(self, device_type, dtype, *args, **kwargs)

    torch.autocast.__init__ = autocast
    real_generator = torch.Generator

    class AnyGenerator(type):
        def __call__(cls, device: object = "cpu") -> Any:
            return real_generator("cpu" if _is_cuda(device) else device)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, real_generator)

    torch.Generator = AnyGenerator("Generator", (), {"__module__": "torch"})


class _Stream(contextlib.nullcontext[None]):
    """Also an event, and the context that selects a device or a stream. Nothing is ever pending."""

    cuda_stream = 0

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        super().__init__()
        self._time = 0.0

    def record(self, *_args: object) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "_Stream") -> float:
        return 1e3 * (end._time - self._time)

    def query(self) -> bool:
        return True

    def synchronize(self, *_args: object) -> None:
        pass

    wait = wait_stream = wait_event = synchronize


def _answer_for_gpu(torch: Any, gpu: types.SimpleNamespace) -> None:
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "current_stream": _Stream(),
        "default_stream": _Stream(),
        "get_device_properties": gpu,
        "get_device_name": gpu.name,
        "get_device_capability": (gpu.major, gpu.minor),
        "get_rng_state": torch.get_rng_state(),
        "mem_get_info": (gpu.total_memory, gpu.total_memory),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"), 0),
        **dict.fromkeys(("init", "synchronize", "set_device", "set_stream", "set_rng_state", "empty_cache")),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated")),
    }

    def giving(answer: object) -> Callable[..., object]:
        return lambda *_args, **_kwargs: answer

    for name, answer in answers.items():
        for module in (torch.cuda, torch.cuda.memory):
            if hasattr(module, name):
                setattr(module, name, giving(answer))
    for name in ("Stream", "Event", "device", "device_of", "stream"):
        setattr(torch.cuda, name, type(name, (_Stream,), {"__module__": "torch.cuda"}))
    torch.cuda.manual_seed = torch.cuda.manual_seed_all = torch.default_generator.manual_seed
    torch.version.cuda = torch.version.cuda or "12.8"


def pretend(judge: Any, torch: Any) -> None:
    _move_tensors(torch)
    _answer_for_gpu(torch, properties(judge.arch))

    def compile_eagerly(function: Any = None, **_options: object) -> Any:
        if function is None:
            return compile_eagerly
        call = function.forward if isinstance(function, torch.nn.Module) else function

        @functools.wraps(call)
        def run(*args: object, **kwargs: object) -> Any:
            judge.report(
                "not judged",
                "torch.compile",
                "Inductor makes its Triton kernels only on a GPU, so the code ran eagerly.",
            )
            return call(*args, **kwargs)

        if call is function:
            return run
        function.forward = run
        return function

    torch.compile = compile_eagerly
