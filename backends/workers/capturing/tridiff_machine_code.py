"""Launches machine code through NVIDIA's driver, whichever release of Triton has compiled it."""

import ctypes
import functools
import math
import struct
from collections.abc import Callable
from typing import Any

# From cuda.h.
_MOST_DYNAMIC_SHARED, _LARGE_CLUSTERS, _PREFER_SHARED = 8, 14, 1
_COOPERATIVE, _CLUSTER_SHAPE, _CLUSTER_POLICY, _SPREAD = 2, 4, 5, 1
_PROMOTE_128_BYTES = 2
_ATTRIBUTE = struct.Struct("<I4x3I52x")
_CONFIG = struct.Struct("<7I4xQQI4x")
# Triton numbers these types as the GPU does, and the driver in another order.
_DRIVERS_TYPES = {8: 10, 9: 8, 10: 9}


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        text = ctypes.c_char_p()
        _driver().cuGetErrorName(status, ctypes.byref(text))
        raise RuntimeError(f"{name} returns {(text.value or b'an error').decode()}")


class MachineCode:
    """`launch` has what tridiff_describe.py says of a kernel and of its launch. `allocate` gives memory on the GPU."""

    def __init__(self, launch: dict[str, Any], stream: int, allocate: Callable[[int], int]) -> None:
        self._kept: list[Any] = []
        self._module, self._function = ctypes.c_void_p(), ctypes.c_void_p()
        cluster = launch["cluster"]
        blocks = [size * each for size, each in zip(launch["grid"], cluster, strict=True)]
        params: list[int] = []
        for argument in launch["arguments"]:
            params.append(self._tensor_map(argument) if "map" in argument else self._number(argument["bits"]))
            params += map(self._number, argument.get("followed_by", ()))
        params += (self._number(size and allocate(size * math.prod(blocks))) for size in launch["scratch"])
        self._params = (ctypes.c_void_p * len(params))(*params)
        attributes = [(_COOPERATIVE, 1, 0, 0)] * launch["is_cooperative"]
        attributes += [(_CLUSTER_SHAPE, *cluster), (_CLUSTER_POLICY, _SPREAD, 0, 0)] * (math.prod(cluster) > 1)
        packed = self._keep(b"".join(_ATTRIBUTE.pack(*each) for each in attributes))
        shape = (*blocks, launch["threads"], 1, 1, launch["shared"])
        self._config = ctypes.c_void_p(self._keep(_CONFIG.pack(*shape, stream, packed, len(attributes))))

        _call("cuModuleLoadData", ctypes.byref(self._module), bytes.fromhex(launch["cubin"]))
        _call("cuModuleGetFunction", ctypes.byref(self._function), self._module, launch["entry"].encode())
        if launch["shared"] > 48 << 10:
            _call("cuFuncSetCacheConfig", self._function, _PREFER_SHARED)
            _call("cuFuncSetAttribute", self._function, _MOST_DYNAMIC_SHARED, launch["shared"])
        if math.prod(cluster) > 8:
            _call("cuFuncSetAttribute", self._function, _LARGE_CLUSTERS, 1)

    def _keep(self, data: bytes) -> int:
        """The address of a copy, aligned as a tensor map must be."""
        buffer = ctypes.create_string_buffer(len(data) + 128)
        self._kept.append(buffer)
        address = -(-ctypes.addressof(buffer) // 128) * 128
        ctypes.memmove(address, data, len(data))
        return address

    def _number(self, bits: int) -> int:
        """The driver reads as many of its bytes as the parameter has."""
        return self._keep(bits.to_bytes(8, "little"))

    def _tensor_map(self, argument: dict[str, Any]) -> int:
        made, address = argument["map"], self._keep(bytes(128))
        rank = len(made["sizes"])
        _call(
            "cuTensorMapEncodeTiled",
            ctypes.c_void_p(address),
            _DRIVERS_TYPES.get(made["element_type"], made["element_type"]),
            rank,
            ctypes.c_void_p(argument["bits"]),
            (ctypes.c_uint64 * rank)(*made["sizes"][::-1]),
            (ctypes.c_uint64 * rank)(*made["strides"][-2::-1]),
            (ctypes.c_uint32 * rank)(*made["box"][::-1]),
            (ctypes.c_uint32 * rank)(*[1] * rank),
            0,
            made["swizzle"],
            _PROMOTE_128_BYTES,
            int(made["fills_with_nan"]),
        )
        # Drivers up to CUDA 13.1 set a bit for small tensors that CUTLASS and Triton clear.
        version = ctypes.c_int()
        _call("cuDriverGetVersion", ctypes.byref(version))
        span = 1 + sum((size - 1) * stride for size, stride in zip(made["sizes"], made["strides"], strict=True))
        if version.value <= 13010 and span < 128 << 10:
            ctypes.c_uint64.from_address(address + 8).value &= ~(1 << 21)
        return address

    def launch(self) -> None:
        _call("cuLaunchKernelEx", self._config, self._function, self._params, None)

    def unload(self) -> None:
        _driver().cuModuleUnload(self._module)
