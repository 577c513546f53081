"""For the scripts that tests run: tensors that need no PyTorch."""

import os
from typing import Any

import numpy as np
import triton.language as tl

RANDOM = np.random.default_rng(0)


class Tensor:
    """As much of a tensor as Triton and its interpreter need."""

    def __init__(self, array: Any, dtype: Any = None) -> None:
        self.array, self.dtype, self.device = array, dtype or getattr(tl, str(array.dtype)), "cpu"

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def itself(self, *args: object, **kwargs: object) -> "Tensor":
        return self

    cpu = to = copy_ = set_ = new_empty = untyped_storage = storage_offset = size = stride = itself
    data = property(itself)


def zeros(*shape: int, dtype: str = "float32") -> Tensor:
    return Tensor(np.zeros(shape, dtype))


def normal(*shape: int, dtype: str = "float32") -> Tensor:
    return Tensor(RANDOM.standard_normal(shape).astype(dtype))


def ints(values: Any, dtype: str = "int32") -> Tensor:
    return Tensor(np.array(values, dtype))


def case(name: str) -> None:
    """`tridiff check` gives the launches from here on this name as their `test`."""
    os.environ["PYTEST_CURRENT_TEST"] = f"{name} (call)"
