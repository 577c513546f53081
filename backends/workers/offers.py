"""Which parts of the language a Triton lacks, or gives another meaning. kernel/program/op.h says how they are named."""

import importlib
import inspect
from typing import Any

import triton.language as tl

import adapter


def _function(thing: Any) -> Any:
    """The Python function behind a builtin, a jitted function or a class."""
    return inspect.unwrap(thing.__init__ if inspect.isclass(thing) else getattr(thing, "fn", thing))


def _has(name: str) -> bool:
    *path, last = name.split(".")
    owner: Any = tl
    if path[:1] == ["extra"]:
        owner, path = importlib.import_module(f"triton.language.extra.{path[1]}"), path[2:]
    for part in path:
        owner = getattr(owner, part, None)
    if callable(owner):
        return last in inspect.signature(_function(owner)).parameters
    if not hasattr(owner, last):
        return False
    # What has been removed may stay for a while, only to say so.
    code = getattr(_function(getattr(owner, last)), "__code__", None)
    return code is None or code.co_names != ("NotImplementedError",)


def missing(names: list[str]) -> list[str]:
    """Those of the names that it lacks, and those of adapter.traits()."""
    offered = {"ptx": True, **adapter.traits()}
    for tuning in (name for name in names if name.startswith("tuning.")):
        offered[tuning] = not adapter.is_ascend() or adapter.has_tuning(tuning.removeprefix("tuning."))
    offered |= {name: _has(name) for name in names if name not in offered}
    return sorted(name for name, is_there in offered.items() if not is_there)
