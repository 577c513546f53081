"""Gathers a kernel, and all that it refers to, into one module that needs only Triton.

Each function keeps its text line for line. Only a name changes that would clash, or that goes through another module.
"""

import ast
import builtins
import enum
import functools
import inspect
import math
import numbers
import re
import sys
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import triton

# The module's own, and those of a finding's repro.py.
_RESERVED = {"kernel", "main", "works", "Tensor", "Pointer", "padded", "to_device", "os", "sys", "np", *vars(builtins)}


class Unsupported(Exception):
    """A case cannot hold this launch."""


@functools.cache
def as_jit(interpreted: Any) -> Any:
    """What the decorator would have made without TRITON_INTERPRET."""
    return triton.runtime.jit.JITFunction(interpreted.fn, **interpreted.rewriter.kwargs)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in {"triton", *sys.stdlib_module_names} - {"__main__"}


def _is_a(value: object, name: str) -> bool:
    return any(each.__name__ == name for each in type(value).__mro__)


def _python_function(value: Any) -> Any:
    """Below any of Triton's decorators; None for something else."""
    while _is_a(value, "KernelInterface") or _is_a(value, "JITCallable") or _is_a(value, "InterpretedFunction"):
        value = value.fn
    return inspect.unwrap(value) if inspect.isfunction(value) else None


def _references(node: ast.AST) -> Iterator[list[Any]]:
    """Each name that is read, followed by the attributes that are taken of it."""
    chain = [node]
    while isinstance(chain[0], ast.Attribute):
        chain.insert(0, chain[0].value)
    if isinstance(chain[0], ast.Name):
        yield chain
    else:
        for child in ast.iter_child_nodes(chain[0]):
            yield from _references(child)


def _replaced(text: str, edits: list[tuple[ast.expr, str]]) -> str:
    lines = text.encode().split(b"\n")
    for node, new in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or 0) - 1
        spanning = new if first == last else "(" + new + "\n" * (last - first) + ")"
        whole = lines[first][: node.col_offset] + spanning.encode() + lines[last][node.end_col_offset :]
        lines[first : last + 1] = whole.split(b"\n")
    return b"\n".join(lines).decode()


class Module:
    def __init__(self) -> None:
        self.names: dict[str, object] = {"triton": triton, "tl": triton.language}
        self._imports = ["import triton", "import triton.language as tl"]
        self._functions: dict[object, str] = {}
        self._parts: list[tuple[str, str, int]] = []  # a text, and the file and the line that it comes from

    def bind(self, wanted: str, value: Any) -> str:
        """A global name for the value, as near to the wanted one as is free."""
        # The interpreter's worker looks for this word to see what it must skip.
        if isinstance(value, ModuleType) and value.__name__.endswith("libdevice"):
            wanted = "libdevice"
        name = wanted
        while name in _RESERVED or self.names.get(name, value) is not value:
            name = "user_" + name
        if name in self.names:
            return name
        self.names[name] = value
        function = _python_function(value)
        if isinstance(value, ModuleType):
            if not _is_library(value.__name__):
                raise Unsupported(f"it uses the module {value.__name__} as a value")
            self._imports.append(f"import {value.__name__} as {name}")
        elif function and not _is_library(function.__module__ or "") and function not in self._functions:
            self._define(name, value, function)
        else:
            self._parts.append((f"{name} = {self.spell(value)}", "", 0))
        return name

    def spell(self, value: Any) -> str:
        """An expression for the value."""
        tl = triton.language
        if isinstance(value, tl.constexpr):
            return f"tl.constexpr({self.spell(value.value)})"
        if isinstance(value, tl.dtype) and not value.is_ptr() and not value.is_block():
            return "tl." + str(value).replace("fp", "float").replace("bf", "bfloat")
        if isinstance(value, enum.Enum):
            return self.spell(value.value)
        if value is None or isinstance(value, bool | str):
            return repr(value)
        if isinstance(value, numbers.Integral):
            return repr(int(value))
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
        if type(value) in (tuple, list):
            items = "".join(self.spell(each) + ", " for each in value).rstrip()
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        function = _python_function(value)
        origin = function or value
        module, name = getattr(origin, "__module__", None) or "", getattr(origin, "__qualname__", None)
        if function and not _is_library(module):
            return self._functions.get(function) or self.bind(function.__name__, value)
        if not name or not _is_library(module):
            raise Unsupported(f"it refers to a {type(value).__name__}, which a case cannot hold")
        if f"import {module}" not in self._imports:
            self._imports.append(f"import {module}")
        return f"{module}.{name}"

    def _define(self, name: str, value: Any, function: Any) -> None:
        self._functions[function] = name
        while _is_a(value, "Autotuner") or _is_a(value, "Heuristics"):
            value = value.fn
        if _is_a(value, "InterpretedFunction"):
            value = as_jit(value)
        if _is_a(value, "GluonJITFunction"):
            raise Unsupported("it is written in Gluon")
        lines, first = inspect.getsourcelines(function)
        skipped = next(i for i, line in enumerate(lines) if re.match(r"\s*def\s", line))
        text = getattr(value, "src", None) or textwrap.dedent("".join(lines[skipped:]))
        text = re.sub(r"def\s+\w+", f"def {name}", _replaced(text, self._edits(text, function)), count=1)
        if _is_a(value, "JITFunction"):
            self._parts.append(("@triton.jit(noinline=True)" if value.noinline else "@triton.jit", "", 0))
        elif _is_a(value, "ConstexprFunction"):
            self._parts.append(("@triton.constexpr_function", "", 0))
        elif getattr(value, "__triton_builtin__", False):
            self._parts.append(("@tl.core.builtin", "", 0))
            text = text.replace("_builder: object = None", "_builder=None, _semantic=None", 1)
        self._parts.append((text.rstrip(), function.__code__.co_filename, first + skipped))

    def _edits(self, text: str, function: Any) -> list[tuple[ast.expr, str]]:
        tree: Any = ast.parse(text).body[0]
        scope = function.__globals__ | inspect.getclosurevars(function).nonlocals
        parameters = [node for node in ast.walk(tree) if isinstance(node, ast.arg)]
        local = {node.arg for node in parameters}
        local |= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        edits = list(zip(tree.args.defaults, map(self.spell, function.__defaults__ or ()), strict=True))
        # Triton reads an annotation only for the names of its own types.
        annotations = [node for node in (*(each.annotation for each in parameters), tree.returns) if node]
        edits += [
            (node, "tl.constexpr" if "constexpr" in ast.unparse(node) else repr(ast.unparse(node)))
            for node in annotations
            if not isinstance(node, ast.Constant)
        ]
        for chain in (chain for statement in tree.body for chain in _references(statement)):
            words = [chain[0].id]
            if words[0] in local or words[0] not in scope:
                continue
            value = scope[words[0]]
            for attribute in chain[1:]:
                foreign = isinstance(value, ModuleType) and not _is_library(value.__name__)
                if not foreign and not isinstance(value, enum.EnumMeta):
                    break
                words.append(attribute.attr)
                value = getattr(value, attribute.attr)
            own_name = getattr(value, "__name__", "")
            if callable(value) and getattr(triton.language, own_name, None) is value:
                # The interpreter finds the language's functions only there.
                edits.append((chain[len(words) - 1], f"tl.{own_name}"))
            elif isinstance(value, int | float | str) and len(words) > 1:
                # Triton takes a global only as a constexpr.
                edits.append((chain[len(words) - 1], f"({self.spell(value)})"))
            else:
                edits.append((chain[len(words) - 1], self.bind("_".join(words), value)))
        return edits

    def finish(self, entry: str) -> tuple[list[str], list[dict[str, object]]]:
        """The lines of the module with `entry` at its end, and where each stretch of them comes from."""
        lines = list(self._imports)
        places: list[dict[str, object]] = []
        for text, file, line in [*self._parts, (entry, "", 0)]:
            if not lines[-1].startswith("@"):
                lines += ["", ""]
            if file or (places and places[-1]["file"]):
                places.append({"line": len(lines) + 1, "file": file, "file_line": line})
            lines += text.split("\n")
        return lines, places
