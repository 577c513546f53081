"""Changes PyTorch for `tridiff check`: torch.empty marks memory as unwritten, and without a GPU "cuda" is the CPU."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

_MOST_MARKED_BYTES = 256 << 20
_UNWRITTEN = 0xFFA5 - 0x10000  # as an int16; kUnwritten in harness/check/launch.h


def replace(owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    """Wraps one of PyTorch's functions, in such a way that TorchScript still knows it."""
    original = getattr(owner, name)
    wrapper = functools.wraps(original)(wrap(original))
    setattr(owner, name, wrapper)
    builtins = sys.modules["torch"].jit._builtins
    if builtin := builtins._find_builtin(original):
        builtins._register_builtin(wrapper, builtin)


def storage_of(tensor: Any) -> Any:
    """None for a tensor without one, such as a sparse tensor or one under vmap."""
    try:
        # A subclass or a mode must not see a call that the script did not make.
        with sys.modules["torch"]._C.DisableTorchFunction():
            return tensor.untyped_storage()
    except (RuntimeError, AttributeError):
        return None


def _mark_unwritten(judge: Any, torch: Any) -> None:
    empty = torch.empty

    def marking(original: Callable[..., Any]) -> Callable[..., Any]:
        def make(*args: object, **kwargs: object) -> Any:
            tensor = original(*args, **kwargs)
            is_plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_meta
            if not (judge.is_on and is_plain) or "out" in kwargs or torch.compiler.is_compiling():
                return tensor
            if torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active():
                return tensor
            storage = tensor.untyped_storage()
            if 2 <= storage.nbytes() <= _MOST_MARKED_BYTES and not judge.context.is_timed:
                words = empty(0, dtype=torch.int16, device=storage.device)
                words.set_(storage, 0, (storage.nbytes() // 2,)).fill_(_UNWRITTEN)
                storage.tridiff_starts_unwritten = True
            return tensor

        return make

    for owner, name in ((torch, "empty"), (torch, "empty_like"), (torch, "empty_strided"), (torch.Tensor, "new_empty")):
        replace(owner, name, marking)


def _keep_mark_in_copies(torch: Any) -> None:
    """A copy of the same type has the bytes that stand for unwritten memory, so its storage needs the mark too."""

    def keeping(original: Callable[..., Any]) -> Callable[..., Any]:
        def copy(input: Any, *args: object, **kwargs: object) -> Any:
            result = original(input, *args, **kwargs)
            if result is input or type(result) is not torch.Tensor:
                return result
            is_marked = hasattr(storage_of(input), "tridiff_starts_unwritten") and result.dtype == input.dtype
            if is_marked and (storage := storage_of(result)) is not None:
                storage.tridiff_starts_unwritten = True
            return result

        return copy

    replace(torch, "clone", keeping)
    for name in ("clone", "contiguous", "cpu", "cuda", "pin_memory", "to"):
        replace(torch.Tensor, name, keeping)


def install(judge: Any, torch: Any) -> None:
    default_device = importlib.import_module("torch.utils._device")

    default_device._device_constructors()  # it remembers the functions as they are now
    _mark_unwritten(judge, torch)
    if judge.arch:
        from tridiff_cpu_as_cuda import pretend  # noqa: PLC0415

        _keep_mark_in_copies(torch)
        pretend(judge, torch)
