"""Keeps each tensor on the CPU, lets it claim to be on cuda:0, and notes on its storage where a GPU would have it."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

from tridiff_torch import replace, storage_of

_MAKERS = """arange as_tensor asarray bartlett_window blackman_window empty empty_permuted empty_strided eye full
hamming_window hann_window kaiser_window linspace logspace normal ones rand randint randn randperm scalar_tensor
sparse_coo_tensor tensor tril_indices triu_indices zeros"""
_LIKES = "empty_like full_like ones_like rand_like randint_like randn_like zeros_like"
_METHODS = "new_empty new_empty_strided new_full new_ones new_tensor new_zeros"
_LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"


@dataclasses.dataclass
class Place:
    """Where the script means a storage to be. On the host, `is_certain` also says that the memory is not pinned."""

    is_on_host: bool
    is_certain: bool = False


def place_of(tensor: Any) -> Place:
    """The results of PyTorch's ops are not followed, and count as probably on the GPU."""
    return getattr(storage_of(tensor), "tridiff_place", None) or Place(is_on_host=False)


def _inherited(source: Any) -> Place:
    """The place of a tensor that is made beside another. On the host it may be pinned, as far as is known here."""
    place = place_of(source)
    return Place(is_on_host=True) if place.is_on_host else place


def is_cuda(device: object) -> bool:
    return type(device) is int or str(device).startswith("cuda")


def _put(tensor: Any, place: Place, source: Any = None) -> Any:
    """Notes the tensor's place. If it shares the storage of a `source` on the other side, a copy gets the place."""
    storage = storage_of(tensor)
    if storage is not None and source is not None and storage is storage_of(source):
        before = place_of(source)
        if before.is_on_host != place.is_on_host:
            tensor = tensor.clone()
            storage = storage_of(tensor)
        elif place.is_on_host == place.is_certain:
            return tensor  # a move that copies nothing neither unpins memory nor casts doubt on a GPU's tensor
    if storage is not None:
        storage.tridiff_place = place
    return tensor


class Placement:
    """Hooks all that makes or moves a tensor, or tells its device."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._claimed = torch.device("cuda", 0)  # what every tensor answers
        # This very object marks our own calls, which a torch function mode sends through the wrappers again.
        self._real = torch.device("cpu")
        self._host = Place(is_on_host=True)  # shared by the host's tensors since the last doubt

    def doubt(self, tensor: Any = None) -> None:
        """The script is told that a tensor is on the GPU. If that may be false, it may now skip a move to the GPU."""
        if self._host.is_certain and (tensor is None or place_of(tensor) != Place(is_on_host=False, is_certain=True)):
            self._host.is_certain = False

    def _certain_host(self) -> Place:
        if not self._host.is_certain:
            self._host = Place(is_on_host=True, is_certain=True)
        return self._host

    def _place(self, device: object, may_be_pinned: object) -> Place | None:
        """None for a device such as "meta"."""
        if is_cuda(device):
            return Place(is_on_host=False, is_certain=device is not self._claimed)
        if not str(device).startswith("cpu"):
            return None
        # A torch.device may be that of a generator or of a storage, which say "cpu" where a GPU's would not.
        return self._certain_host() if isinstance(device, str) and not may_be_pinned else Place(is_on_host=True)

    def _making(self, original: Callable[..., Any], follows_source: bool = False) -> Callable[..., Any]:
        tensor_type, count_modes = self._torch.Tensor, self._torch._C._len_torch_function_stack

        def make(*args: object, **kwargs: object) -> Any:
            is_pinned, device = kwargs.pop("pin_memory", None), kwargs.get("device")
            if device is self._real:
                return original(*args, **kwargs)
            source = next((each for each in (*args, *kwargs.values()) if isinstance(each, tensor_type)), None)
            if device is not None:
                place = self._place(device, is_pinned or "generator" in kwargs)
                kwargs |= {"device": self._real} if place else {}
            elif not follows_source and count_modes():
                place = Place(is_on_host=False)  # a default device is a torch function mode
            elif source is not None:
                place = _inherited(source)
            else:
                place = self._place("cpu", is_pinned)
            tensor = original(*args, **kwargs)
            return _put(tensor, place, source) if place and kwargs.get("out") is None else tensor

        return make

    def _moving(self, to: Callable[..., Any]) -> Callable[..., Any]:
        torch = self._torch

        def move(tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
            target = args[0] if args else kwargs.get("tensor", kwargs.get("other"))
            is_positional = isinstance(target, str | int | torch.device)
            device = target if is_positional else kwargs.get("device")
            if device is self._real:
                return to(tensor, *args, **kwargs)
            place: Place | None
            if isinstance(target, torch.Tensor):
                place = None if target.is_meta else _inherited(target)
            elif device is None:
                result = to(tensor, *args, **kwargs)
                return result if result is tensor else _put(result, _inherited(tensor))
            # A copy from the GPU that does not block goes to pinned memory.
            elif place := self._place(device, kwargs.get("non_blocking") or any(each is True for each in args)):
                args = (self._real, *args[1:]) if is_positional else args
                kwargs |= {} if is_positional else {"device": self._real}
            result = to(tensor, *args, **kwargs)
            return _put(result, place, tensor) if place else result

        return move

    def _claiming(self, answer: object, real: Callable[[Any], object]) -> Callable[[Any], object]:
        def ask(tensor: Any) -> object:
            if tensor.is_meta:
                return real(tensor)
            # tridiff reads the device of each tensor of a launch, and the script learns nothing from that.
            if self._host.is_certain and sys._getframe(1).f_globals.get("__name__") != "tridiff_tensors":
                self.doubt(tensor)
            return answer

        return ask

    def _hook_legacy_types(self) -> None:
        """Those such as torch.cuda.HalfTensor, and Tensor.type()."""
        torch = self._torch

        class LegacyType(type):
            def __call__(cls, *args: object, **kwargs: object) -> Any:
                kwargs.pop("device", None)
                return getattr(torch, cls.__name__)(*args, **kwargs).cuda()

            def __instancecheck__(cls, instance: Any) -> bool:
                return isinstance(instance, torch.Tensor) and instance.type() == f"torch.cuda.{cls.__name__}"

        def converting(original: Callable[..., Any]) -> Callable[..., Any]:
            def convert(tensor: Any, dtype: object = None, *args: object, **kwargs: object) -> Any:
                if dtype is None:
                    name = original(tensor)
                    is_claimed = tensor.is_cuda and not name.startswith("torch.cuda.")
                    return name.replace("torch.", "torch.cuda.") if is_claimed else name
                name = f"torch.cuda.{dtype.__name__}" if isinstance(dtype, LegacyType) else dtype
                if isinstance(name, str) and name.startswith("torch.cuda."):
                    return original(tensor, name.replace(".cuda", ""), *args, **kwargs).cuda()
                return original(tensor, dtype, *args, **kwargs)

            return convert

        for name in (f"{each}Tensor" for each in _LEGACY_TYPES.split()):
            facts = {"__module__": "torch.cuda", "dtype": getattr(torch, name).dtype, "is_cuda": True}
            setattr(torch.cuda, name, LegacyType(name, (), facts))
        replace(torch.Tensor, "type", converting)

    def _doubting(self, original: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: object, **kwargs: object) -> Any:
            self.doubt()
            return original(*args, **kwargs)

        return call

    def install(self) -> None:
        torch = self._torch
        tensor, base = torch.Tensor, torch._C.TensorBase
        for owner, names in ((torch, _MAKERS), (torch.fft, "fftfreq rfftfreq")):
            for name in names.split():
                replace(owner, name, self._making)
        for owner, names in ((torch, _LIKES), (tensor, _METHODS)):
            for name in names.split():
                replace(owner, name, functools.partial(self._making, follows_source=True))
        replace(torch, "from_numpy", lambda original: lambda array: _put(original(array), self._certain_host()))

        replace(tensor, "to", self._moving)
        replace(tensor, "type_as", self._moving)
        tensor.cuda = lambda self, *_args, memory_format=torch.preserve_format, **_kwargs: self.to(
            "cuda", memory_format=memory_format
        )
        tensor.cpu = lambda self, **kwargs: self.to("cpu", **kwargs)
        tensor.pin_memory = lambda self, *_args, **_kwargs: _put(self, Place(is_on_host=True))
        tensor.record_stream = lambda _self, _stream: None
        tensor.get_device = self._claiming(0, base.get_device)
        tensor.is_cuda = property(self._claiming(True, base.is_cuda.__get__))
        tensor.device = property(self._claiming(self._claimed, base.device.__get__))
        self._hook_legacy_types()

        # Module.to(tensor) would read the tensor's real device.
        parse_to = torch._C._nn._parse_to
        torch._C._nn._parse_to = lambda *args, **kwargs: (
            parse_to(args[0].device, args[0].dtype, *args[1:], **kwargs)
            if args and isinstance(args[0], tensor)
            else parse_to(*args, **kwargs)
        )
        # TorchScript moves tensors where no hook sees it.
        for scripted in (torch._C.ScriptFunction, torch._C.ScriptMethod):
            replace(scripted, "__call__", self._doubting)
        context = torch.utils._device.DeviceContext
        set_default = context.__init__
        context.__init__ = lambda self, device: set_default(self, "cpu" if is_cuda(device) else device)
