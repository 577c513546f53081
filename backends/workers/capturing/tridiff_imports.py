"""Changes modules as the script imports them, since it may first set variables that they read."""

import functools
import importlib.util
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any


class _Finder:
    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self._hooks = hooks

    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        hook = self._hooks.pop(name, None)
        if hook is None:
            return None
        spec: Any = importlib.util.find_spec(name)
        self._hooks[name] = hook
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            hook(module)

        spec.loader.exec_module = execute_and_hook
        found: ModuleSpec = spec
        return found


def on_import(hooks: dict[str, Callable[[Any], None]]) -> None:
    """Calls each hook with its module, once that is imported. It may be already."""
    for name, hook in hooks.items():
        if name in sys.modules:
            hook(sys.modules[name])
    sys.meta_path.insert(0, _Finder(hooks))


@functools.cache
def cubin_reader() -> dict[str, Any]:
    """The workers' folder stays off the script's path, where its names would hide the script's own."""
    return runpy.run_path(str(Path(__file__).parents[1] / "cubin.py"))
