"""Tells `tridiff check` what Triton has compiled, and what it is launched with. harness/check/launch.cc reads that."""

import ctypes
import gc
import hashlib
import os
import re
import struct
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import triton
from tridiff_imports import cubin_reader
from tridiff_source import Unsupported
from tridiff_tensors import Storage, type_name, unwrapped
from triton._C.libtriton import ir

_MOST_POINTERS = 1 << 20  # of a tensor that may hold addresses
_MOST_HASHED_BYTES = 256 << 20


def _generic_form(text: str, target: Any) -> str:
    """With its locations. Triton has no switch for it, but MLIR falls back on it for a module that does not verify."""
    context = ir.context()
    ir.load_dialects(context)
    triton.compiler.make_backend(target).load_dialects(context)
    with tempfile.NamedTemporaryFile("w", suffix=".mlir", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.set_attr("lacks_a_dialect", ir.builder(context).get_bool_attr(True))
    return str(module.str())


def _bits(value: Any, name: str) -> int:
    if name == "fp64":
        return int.from_bytes(struct.pack("<d", value), "little")
    if name == "fp16":
        return int.from_bytes(struct.pack("<e", value), "little")
    if name in ("fp32", "bf16"):
        return int.from_bytes(bytes(ctypes.c_float(value)), "little") >> (16 if name == "bf16" else 0)
    return int(value) % 2**64


def _allocation(storage: Storage) -> dict[str, object]:
    unwritten = getattr(storage.owner, "tridiff_starts_unwritten", False)
    return {"address": storage.start, "size": storage.size, "starts_unwritten": unwritten}


class Launch:
    """Its arguments are those of the kernel's IR, where a tuple or a descriptor takes several."""

    def __init__(self, compiled: Any, values: tuple[Any, ...]) -> None:
        self._compiled = compiled
        self._maps = iter(getattr(compiled.metadata, "tensordesc_meta", None) or ())
        self.params: list[dict[str, object]] = []
        self.arguments: list[dict[str, Any]] = []
        self.storages: list[Storage] = []
        self._tables: list[Storage] = []  # that may hold addresses
        source = compiled.src
        names = getattr(getattr(source, "fn", None), "arg_names", [])
        constants = {
            key if isinstance(key, str) else names[key[0]]
            for key in getattr(source, "constants", ())
            if isinstance(key, str) or len(key) == 1
        }
        passed = values[len(values) - len(source.signature) :]
        for (name, declared), value in zip(source.signature.items(), passed, strict=True):
            if name not in constants:
                self._add(str(name), declared, value)

    def _append(self, name: str, dtype: str, is_pointer: bool, **facts: object) -> None:
        self.params.append({"type": dtype, "is_pointer": is_pointer})
        self.arguments.append({"name": name, **facts})

    def _add(self, name: str, declared: Any, value: Any) -> None:
        if isinstance(declared, tuple):
            for i, each in enumerate(declared):
                self._add(f"{name}[{i}]", each, value[i])
        elif declared.startswith("tensordesc"):
            self._add_descriptor(name, re.split(r"[<\[]", declared)[1], value)
        elif declared.startswith("*"):
            self._add_pointer(name, type_name(declared), value)
        elif declared != "constexpr":
            dtype = type_name(re.sub(r"^f(?=\d)", "fp", declared))
            self._append(name, dtype, False, bits=_bits(value, dtype))

    def _add_pointer(self, name: str, dtype: str, tensor: Any) -> None:
        if not hasattr(tensor, "data_ptr"):
            self._append(name, dtype, True, bits=int(tensor or 0))
            return
        storage = Storage(tensor)
        self.storages.append(storage)
        if dtype.endswith("int64"):
            self._tables.append(storage)
        view = unwrapped(tensor)
        is_array = hasattr(view, "strides")
        size = view.itemsize if is_array else view.element_size()
        strides = [each // size for each in view.strides] if is_array else list(view.stride())
        if min(strides, default=0) < 0:
            raise Unsupported(f"{name} has a negative stride")
        facts = {"shape": list(view.shape), "strides": strides, "element_bytes": size}
        self._append(name, dtype, True, bits=tensor.data_ptr(), allocation=_allocation(storage), **facts)

    def _add_descriptor(self, name: str, dtype: str, descriptor: Any) -> None:
        shape, strides = list(descriptor.shape), list(descriptor.strides)
        pads_with_nan = getattr(descriptor, "padding", "zero") == "nan"
        rounds = [descriptor.round_f32_to_tf32] if hasattr(descriptor, "round_f32_to_tf32") else []
        made = next(self._maps, None)
        if pads_with_nan or any(rounds) or (made and made.get("is_im2col")):
            raise Unsupported(f"the descriptor {name} pads with NaN, rounds to tf32, or is for im2col")
        self._add_pointer(name, type_name(dtype), descriptor.base)
        # The descriptor may describe more of the allocation than its base does.
        self.arguments[-1].update(shape=shape, strides=strides)
        if made:
            self.arguments[-1]["map"] = {
                "sizes": [*shape[:-1], shape[-1] * (2 if made["fp4_padded"] else 1)],
                "strides": [each * made["elem_size"] for each in strides],
                "box": made["block_size"],
                "element_type": made["elem_type"],
                "swizzle": made["swizzle"],
                "fills_with_nan": pads_with_nan,
            }
        else:
            flags = [0] * (hasattr(descriptor, "padding") + len(rounds))
            self.arguments[-1]["followed_by"] = [*shape, *strides, *flags]
        for dtype_of_list, numbers in (("int32", shape), ("int64", strides)):
            for number in numbers:
                self._append(name, dtype_of_list, False, bits=number)

    def identity(self) -> list[object]:
        """The same for launches that differ only in their data."""
        return [
            (argument.get("shape"), argument.get("strides")) if param["is_pointer"] else argument["bits"]
            for param, argument in zip(self.params, self.arguments, strict=True)
            if param["is_pointer"] or "int" in str(param["type"])
        ]

    def digest(self) -> bytes:
        """Of its arguments and its tensors' contents, wherever those lie. Empty if they are too large."""
        if sum(each.size for each in self.storages) > _MOST_HASHED_BYTES:
            return b""
        starts = [each.start for each in self.storages]
        digest = hashlib.sha256(repr([starts.index(start) for start in starts]).encode())
        for argument in self.arguments:
            digest.update(b"%d " % (argument["bits"] - argument.get("allocation", {}).get("address", 0)))
        for each in self.storages:
            digest.update(each.read(each.start, each.size))
        return digest.digest()

    def _addresses(self) -> Iterator[int]:
        for argument in self.arguments:
            if "allocation" not in argument:
                yield argument["bits"]
        for table in self._tables:
            yield from memoryview(table.read(table.start, min(table.size // 8, _MOST_POINTERS) * 8)).cast("Q")

    def other_allocations(self) -> list[dict[str, object]]:
        """Those whose addresses the kernel is given as integers. Their storages are added."""
        has_bare_pointer = any(
            param["is_pointer"] and argument["bits"] and "allocation" not in argument
            for param, argument in zip(self.params, self.arguments, strict=True)
        )
        if not has_bare_pointer and not any(
            "tt.int_to_ptr" in self._compiled.asm.get(form, "") for form in ("ttir", "ttgir")
        ):
            return []
        addresses = {each for each in self._addresses() if each >> 16 and not any(s.holds(each) for s in self.storages)}
        torch: Any = sys.modules.get("torch")
        kinds = (torch.Tensor, torch.nn.Parameter) if torch else ()
        known = len(self.storages)
        for each in gc.get_objects() if addresses else ():
            is_wrapper = "data_ptr" in vars(type(each)) and type(unwrapped(each)).__name__ == "ndarray"
            if is_wrapper or (type(each) in kinds and each.layout == torch.strided):
                storage = Storage(each)
                if held := {address for address in addresses if storage.holds(address)}:
                    addresses -= held
                    self.storages.append(storage)
        return [_allocation(storage) for storage in self.storages[known:]]

    def _in_own_file(self, text: str) -> str:
        """Triton's cache may have the kernel from a copy of its file, which the locations then name."""
        asm, function = self._compiled.asm, getattr(getattr(self._compiled.src, "fn", None), "fn", None)
        cached = re.search(r'(?m)^#loc = loc\("([^"\\]+)":', asm.get("source") or asm.get("ttgir", ""))
        own = getattr(getattr(function, "__code__", None), "co_filename", "")
        return text.replace(f'"{cached[1]}"', f'"{own}"') if cached and re.fullmatch(r'[^"\\]+\.py', own) else text

    def kernel(self, first_ir: str | None) -> tuple[dict[str, object], bytes]:
        """`first_ir` is what the front end made, for a Triton that does not keep it."""
        metadata, asm = self._compiled.metadata, self._compiled.asm
        is_gluon = "ttir" not in asm
        hidden = ("global_scratch_size", "profile_scratch_size")
        ptx = self._in_own_file(asm["ptx"].partition("\t.section\t.debug")[0]).encode()
        facts = {
            "entry": metadata.name,
            "is_gluon": is_gluon,
            "capability": metadata.target.arch,
            "fp_fusion": bool(metadata.enable_fp_fusion),
            "debug": bool(metadata.debug),
            "sanitize_overflow": bool(metadata.sanitize_overflow),
            "flush_to_zero": bool(getattr(metadata, "enable_reflect_ftz", True)),
            # Warp specialization adds to the warps that were asked for.
            "num_warps": int([*re.findall(r'"ttg.num-warps" = (\d+)', asm.get("ttgir", "")), metadata.num_warps][0]),
            "num_stages": metadata.num_stages,
            "threads": 32 * metadata.num_warps,
            "cluster": list(getattr(metadata, "cluster_dims", (metadata.num_ctas, 1, 1))),
            "shared": metadata.shared,
            "scratch": [getattr(metadata, field) or 0 for field in hidden if hasattr(metadata, field)],
            "params": self.params,
            "ptx_bytes": len(ptx),
        }
        if "TRIDIFF_COMPARES" in os.environ:
            reader, cubin = cubin_reader(), asm["cubin"]
            facts |= {
                "cubin": cubin.hex(),
                "digest": reader["digest"](cubin, b""),
                "registers": reader["registers"](cubin),
                "spilled_bytes": reader["spilled_bytes"](cubin),
                "is_cooperative": bool(getattr(metadata, "launch_cooperative_grid", False)),
            }
        try:
            text = asm["ttgir"] if is_gluon else asm.get("source") or first_ir or asm["ttir"]
            return facts, ptx + _generic_form(self._in_own_file(text), metadata.target).encode()
        except RuntimeError as error:
            return facts | {"why_no_ir": f"Triton cannot read its own IR back: {error}"}, ptx
