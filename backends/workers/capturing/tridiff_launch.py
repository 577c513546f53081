"""Saves a launch as a case file whose kernel is not imported yet.

Its source ends with a function `kernel`, which takes only pointers and plain numbers, and calls the user's with those
and with the constants.
"""

import functools
import hashlib
import json
import os
import re
import struct
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from tridiff_source import Module, Unsupported
from tridiff_tensors import Storage, is_in_graph, size_of, type_name

# From `tridiff capture`.
*_numbers, _FOLDER = os.environ["TRIDIFF_CAPTURE"].split(" ", 3)
_VERSION, _MOST_ELEMENTS, _MOST_CASES = map(int, _numbers)

OPTIONS = {
    "num_warps": "num_warps",
    "num_stages": "num_stages",
    "num_ctas": "num_ctas",
    "maxnreg": "maxnreg",
    "debug": "debug",
    "sanitize_overflow": "sanitize_overflow",
    "enable_fp_fusion": "fp_fusion",
    "enable_reflect_ftz": "flush_to_zero",
}
_seen: set[str] = set()
_launched: dict[str, Any] = {}  # its values keep the kernels, and so their ids, alive


def _spelled(name: str) -> str:
    return "tl." + name.replace("fp", "float").replace("bf", "bfloat")


def made_up(declared: str) -> object:
    """An argument of this type of a signature, for a kernel that was never launched."""
    if not declared.startswith("*"):
        return 1.0 if declared.startswith(("fp", "bf")) else 64
    array = np.zeros(size_of(type_name(declared)) << 16, np.uint8)
    return SimpleNamespace(array=array, dtype=declared, data_ptr=lambda: array.ctypes.data)


class _Storage(Storage):
    def __init__(self, tensor: Any) -> None:
        super().__init__(tensor)
        self.views: list[tuple[dict[str, Any], int]] = []  # parameters, and their addresses

    def dtype(self) -> str:
        """The narrowest of its views. A bool is held as a byte, which need not be 0 or 1."""
        name: str = min((param["type"].lstrip("*") for param, _ in self.views), key=size_of)
        return "int8" if name == "int1" else name

    def lead(self) -> int:
        """The bytes to put before it, so that its pointers are aligned as they were."""
        return int(self.start % 16 // size_of(self.dtype()) * size_of(self.dtype()))

    def elements(self) -> int:
        return max(1, int(self.lead() + self.size) // size_of(self.dtype()))

    def words(self) -> str:
        size = size_of(self.dtype())
        data = (bytes(self.lead()) + self.read(self.start, self.size)).ljust(size, b"\0")
        return np.frombuffer(data, f"<u{size}", self.elements()).byteswap().tobytes().hex(" ", size)


class _Launch:
    def __init__(self, kernel: Any, launch: dict[str, Any]) -> None:
        self.module = Module()
        self.callee = self.module.bind(kernel.__name__, kernel)
        self.params: list[dict[str, Any]] = []
        self.scalars: dict[str, str] = {}
        self.storages: dict[tuple[str, int], _Storage] = {}
        self.decorator: dict[str, list[str]] = {"do_not_specialize": [], "do_not_specialize_on_alignment": []}
        self.launch = launch
        self.arguments = [
            f"{name}={self._argument(name, name, value, launch['types'][name] or '')}"
            for name, value in launch["values"].items()
        ]

    def _param(self, name: str, owner: str, dtype: str) -> dict[str, Any]:
        while name in self.module.names or any(param["name"] == name for param in self.params):
            name += "_"
        for key, owners in zip(self.decorator, ("unspecialized", "unaligned"), strict=True):
            if owner in self.launch[owners]:
                self.decorator[key].append(name)
        self.params.append({"name": name, "type": dtype})
        return self.params[-1]

    def _integer(self, name: str, owner: str, value: int) -> str:
        value = (value + 2**63) % 2**64 - 2**63
        param = self._param(name, owner, "int32" if -(2**31) <= value < 2**31 else "int64")
        self.scalars[param["name"]] = str(value)
        return str(param["name"])

    def _argument(self, name: str, owner: str, value: Any, declared: Any) -> str:
        """How `kernel` passes the value on."""
        if declared == "constexpr" or value is None or type(value).__name__ == "constexpr":
            return self.module.spell(getattr(value, "value", value))
        if type(value) is tuple:
            types = declared if isinstance(declared, tuple) else [""] * len(value)
            items = (self._argument(f"{name}_{i}", owner, each, types[i]) for i, each in enumerate(value))
            return "(" + "".join(item + ", " for item in items).rstrip() + ")"
        if hasattr(value, "block_shape"):
            if getattr(value, "padding", "zero") != "zero":
                raise Unsupported("a descriptor pads with NaN")
            lists = ", ".join(self.module.spell(list(each)) for each in (value.shape, value.strides, value.block_shape))
            return f"tl.make_tensor_descriptor({self._argument(name, owner, value.base, '')}, {lists})"
        if hasattr(value, "data_ptr"):
            param = self._param(name, owner, type_name(declared if declared.startswith("*") else value.dtype))
            storage = _Storage(value)
            storage = self.storages.setdefault((storage.device, storage.start), storage)
            storage.views.append((param, value.data_ptr()))
            return f"\0{param['name']}\0"
        if not isinstance(value, int | float):
            return self.module.spell(value)
        if declared.startswith("*"):
            raise Unsupported("a pointer is given as a number")
        return self._number(name, owner, value, type_name(declared) if declared else "")

    def _number(self, name: str, owner: str, value: Any, dtype: str) -> str:
        if dtype == "fp64":
            bits = self._integer(name, owner, struct.unpack("<q", struct.pack("<d", value))[0])
            return f"tl.cast({bits}, tl.int64).to(tl.float64, bitcast=True)"
        if dtype.startswith(("fp", "bf")) or isinstance(value, float):
            param = self._param(name, owner, "fp32")
            self.scalars[param["name"]] = repr(float(value))
            return f"tl.cast({param['name']}, {_spelled(dtype or 'fp32')})"
        if isinstance(value, bool):
            self.launch["unspecialized"].add(owner)
            return f"tl.cast({self._integer(name, owner, value)}, {_spelled(dtype or 'int1')})"
        if value == 1 and not dtype and owner not in self.launch["unspecialized"]:
            return "1"  # the JIT makes it a constant
        passed = self._integer(name, owner, value)
        dtype = dtype or ("uint64" if value >= 2**63 else self.params[-1]["type"])
        return passed if dtype == self.params[-1]["type"] and value != 1 else f"tl.cast({passed}, {_spelled(dtype)})"

    def case(self, name: str) -> dict[str, Any]:
        """All of the case but its inputs."""
        call = ", ".join(self.arguments)
        for number, storage in enumerate(self.storages.values()):
            dtype = storage.dtype()
            for param, address in storage.views:
                offset, rest = divmod(storage.lead() + address - storage.start if address else 0, size_of(dtype))
                if rest:
                    raise Unsupported(f"{param['name']} is not aligned to its elements")
                cast = "" if param["type"] == dtype else f".to(tl.pointer_type({_spelled(param['type'])}))"
                call = call.replace(f"\0{param['name']}\0", param["name"] + cast)
                param.update(type="*" + dtype, buffer=number, offset=offset)
        names = [param["name"] for param in self.params]
        keywords = ", ".join(f"{key}={json.dumps(each)}" for key, each in self.decorator.items() if each)
        decorator = f"@triton.jit({keywords})" if keywords else "@triton.jit"
        text, places = self.module.finish(f"{decorator}\ndef kernel({', '.join(names)}):\n    {self.callee}({call})")
        options = {key: value for key, value in self.launch["options"].items() if value is not None}
        kept = {ours: options[theirs] for theirs, ours in OPTIONS.items() if theirs in options}
        for flag in kept.keys() & {"debug", "sanitize_overflow", "fp_fusion", "flush_to_zero"}:
            kept[flag] = bool(kept[flag])
        left = ", ".join(sorted(key for key, value in options.items() if key not in OPTIONS and value))
        tolerant = any(storage.device.startswith("npu") for storage in self.storages.values())
        invented = self.launch.get("made_up")
        what = "made-up arguments for a failed compilation" if invented else "a launch"
        unjudged = "its arguments are made up" if invented else "it is not imported"
        return {
            "format": "tridiff-case",
            "version": _VERSION,
            "note": f"{what} of {name}" + (f", without its options {left}" if left else ""),
            "grid": [int(size) for size in self.launch["grid"]],
            "options": kept | {"customary": True, "tolerant": tolerant},
            "buffers": [{"type": each.dtype(), "size": each.elements()} for each in self.storages.values()],
            "params": self.params,
            "source": {"name": name, "params": names, "unjudged": unjudged, "places": places, "text": text},
            "body": [],
        }


def _write(name: str, identity: object, suffix: str, content: Callable[[], str]) -> list[Path]:
    """Writes the file and returns it, unless some process of the script has."""
    key = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]
    path = Path(_FOLDER, f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:80]}-{key}{suffix}")
    if key in _seen or path.exists():
        return []
    _seen.add(key)
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(content(), encoding="utf-8", errors="replace")
    return [partial.replace(path)]


def _with_inputs(launch: _Launch, case: dict[str, Any]) -> str:
    elements = sum(buffer["size"] for buffer in case["buffers"])
    if elements > _MOST_ELEMENTS:
        raise Unsupported(f"its tensors have {elements} elements, and a case at most {_MOST_ELEMENTS}")
    if len(list(Path(_FOLDER).glob("*.json"))) >= _MOST_CASES:
        raise Unsupported(f"there are {_MOST_CASES} cases already; see --max-cases")
    buffers = [storage.words() for storage in launch.storages.values()]
    return json.dumps(case | {"inputs": [{"scalars": launch.scalars, "buffers": buffers}]})


def _outline(value: Any) -> object:
    if type(value) is tuple:
        return [_outline(each) for each in value]
    if hasattr(value, "block_shape"):
        return [_outline(value.base), value.shape, value.strides, value.block_shape]
    return [value.data_ptr(), value.dtype, getattr(value, "shape", None)] if hasattr(value, "data_ptr") else value


def save(kernel: Any, describe: Callable[[], dict[str, Any]]) -> list[Path]:
    """Returns the file that it made. What goes wrong is reported as a launch left out, and the script goes on."""
    name = kernel.__name__
    try:
        if is_in_graph():
            return []  # nothing can be copied now, and it has been launched before, to warm it up
        described = describe()
        # A benchmark repeats one launch many times.
        outline = repr((id(kernel), described | {"values": _outline(tuple(described["values"].values()))}))
        if outline in _launched:
            return []
        _launched[outline] = kernel
        launch = _Launch(kernel, described)
        case = launch.case(name)
        # The file that Inductor writes a kernel to has a new name in every run.
        identity = [case | {"source": case["source"]["text"]}, launch.scalars]
        return (
            [] if 0 in case["grid"] else _write(name, identity, ".json", functools.partial(_with_inputs, launch, case))
        )
    except Exception as error:
        reason = str(error) if isinstance(error, Unsupported) else f"{type(error).__name__}: {error}"
        return _write(name, [name, reason], ".left", lambda: f"{name}: {reason}")
