"""The memory and the types of a launch's tensors, which are PyTorch's or are wrapped around a NumPy array."""

import ctypes
import re
import sys
from typing import Any

from tridiff_source import Unsupported

_FP8 = {"fp8_e4m3fn": "fp8e4nv", "fp8_e5m2": "fp8e5", "fp8_e4m3fnuz": "fp8e4b8", "fp8_e5m2fnuz": "fp8e5b16"}


def type_name(dtype: object) -> str:
    """A case's name for a type of PyTorch, of Triton, or of a signature."""
    name = str(dtype).rpartition(".")[2].lstrip("*k").replace("bfloat", "bf").replace("float", "fp")
    name = re.sub(r"^(u?)i?(?=\d)", r"\1int", name)
    name = "int1" if name in ("bool", "uint1") else _FP8.get(name, name)
    if not re.fullmatch(r"u?int\d+|fp\d+|bf16|fp8e\w+", name):
        raise Unsupported(f"a case has no type {dtype}")
    return name


def size_of(name: str) -> int:
    return (int(re.findall(r"\d+", name)[0]) + 7) // 8


def is_in_graph() -> bool:
    torch: Any = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def unwrapped(tensor: Any) -> Any:
    """What has its shape and its strides."""
    tensor = tensor.base if type(tensor).__name__ == "TensorWrapper" else tensor
    arrays = [each for each in getattr(tensor, "__dict__", {}).values() if type(each).__name__ == "ndarray"]
    return arrays[0] if arrays else tensor


class Storage:
    """The whole allocation that a tensor views, since a kernel may reach all of it."""

    def __init__(self, tensor: Any) -> None:
        self.device = str(getattr(tensor, "device", "cpu"))
        tensor = unwrapped(tensor)
        if type(tensor).__name__ == "ndarray":
            self.owner = tensor.base if type(tensor.base) is type(tensor) else tensor
            self.start: int = self.owner.ctypes.data
            self.size: int = self.owner.nbytes
            self.is_on_host = True
        elif hasattr(tensor, "untyped_storage"):
            self.owner = tensor.untyped_storage()
            self.start, self.size = self.owner.data_ptr(), self.owner.nbytes()
            self.is_on_host = self.owner.device.type == "cpu"
        else:
            raise Unsupported(f"the extent of a {type(tensor).__name__} is not known")

    def holds(self, address: int) -> bool:
        return self.start <= address < self.start + self.size

    def read(self, address: int, size: int) -> bytes:
        if self.is_on_host:
            return ctypes.string_at(address, size)
        copy = self.owner[address - self.start : address - self.start + size].cpu()
        return ctypes.string_at(copy.data_ptr(), size)
