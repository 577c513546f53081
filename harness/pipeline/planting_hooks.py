"""The sitecustomize of a planted toolchain (planting.py). It fires the plants of plants.json, which lies beside it."""

import contextlib
import ctypes
import importlib.machinery
import json
import os
import random
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
# Parts of the kernels with which tridiff warms up and tests a backend.
SELF_TESTS = ("def kernel(p):\n    tl.store(p, 1)\n", "acc0 = acc0 + n0\n    tl.store(out0 + pid0, acc0)\n")

Plant = dict[str, Any]


def count_in(log: str) -> int:
    """Adds a line to a log that all processes share, and returns its number."""
    with (FOLDER / log).open("ab", buffering=0) as file:
        file.write(b"\n")
        return file.tell()


def firing_plant(stage: str, function: Any) -> Plant | None:
    source = Path(function.__code__.co_filename).read_text()
    is_self_test = any(part in source for part in SELF_TESTS)
    for number, plant in enumerate(json.loads((FOLDER / "plants.json").read_text())):
        if plant["stage"] != stage or plant["only"] not in source or (is_self_test and not plant["self_test"]):
            continue
        call = count_in(f"calls-{number}.log")
        if call not in plant["calls"] and random.Random(f"{plant['seed']} {call}").random() >= plant["rate"]:
            continue
        if plant["limit"] is None or count_in(f"due-{number}.log") <= plant["limit"]:
            # A compilation may crash before it has any PTX to spoil.
            if (stage, plant["kind"]) != ("compiler", "wrong"):
                count_in(f"fired-{number}.log")
            return dict(plant)
    return None


def disturb(kind: str) -> None:
    """Does what is the same in both stages."""
    if kind.startswith("upgrade"):
        with Path(__file__).open("a") as file:
            file.write("# upgraded\n")
    match kind:
        case "segfault":
            ctypes.string_at(0)
        case "abort":
            os.abort()
        case "exception":
            raise RuntimeError("a planted failure")
        case "varying-exception":
            raise RuntimeError(f"secret_index {''.join(random.choices('ghijklmnop', k=12))}")
        case "unimplemented":
            raise NotImplementedError("a planted gap")
        case "hang":
            time.sleep(3600)
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "kill-worker" | "upgrade-and-kill":
            os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def replaced(owner: Any, name: str, method: Callable[..., Any]) -> Iterator[None]:
    """As unittest.mock.patch.object, which every worker would take long to import."""
    original = getattr(owner, name)
    setattr(owner, name, method)
    try:
        yield
    finally:
        setattr(owner, name, original)


def spoiled_stores(plant: Plant) -> contextlib.AbstractContextManager[None]:
    builder = sys.modules["triton.runtime.interpreter"].InterpreterBuilder
    store = builder.create_masked_store

    def spoiled(self: Any, pointers: Any, value: Any, mask: Any, *rest: object) -> Any:
        data = value.data.copy()
        stored = mask.data.reshape(-1).nonzero()[0]
        data.reshape(-1).view("uint8")[stored[: plant["elements"]] * data.itemsize] ^= 1
        return store(self, pointers, type(value)(data, value.dtype), mask, *rest)

    return replaced(builder, "create_masked_store", spoiled)


def spoiled_ptx(plant: Plant) -> contextlib.AbstractContextManager[None]:
    backend = sys.modules["triton.backends.nvidia.compiler"].CUDABackend
    make_ptx = backend.make_ptx

    def spoiled(self: Any, source: str, metadata: dict[str, Any], *rest: object) -> str:
        ptx: str = make_ptx(self, source, metadata, *rest)
        if plant["kind"] == "resources":
            metadata["shared"] = 1 << 24
            return ptx
        count_in("fired-ptx.log")
        return re.sub(r"(@!?%p\d+\s+)?st\.global[^;]*;", "", ptx)

    return replaced(backend, "make_ptx", spoiled)


def planted(stage: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Any, *args: object, **kwargs: object) -> Any:
        plant = firing_plant(stage, self.fn)
        if plant is not None and plant["kind"] in ("wrong", "resources"):
            with (spoiled_ptx if stage == "compiler" else spoiled_stores)(plant):
                return method(self, *args, **kwargs)
        if plant is not None:
            disturb(plant["kind"])
        return method(self, *args, **kwargs)

    return call


# By module: the stage, and the class and method through which each of its kernels goes.
ENTRIES = {
    "triton.runtime.jit": ("compiler", "JITFunction", "run"),
    "triton.runtime.interpreter": ("interpreter", "GridExecutor", "__call__"),
}


class Loader(importlib.machinery.SourceFileLoader):
    """Plants as a module is imported. Importing Triton any sooner would miss a worker's TRITON_INTERPRET."""

    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        stage, class_name, method = ENTRIES[self.name]
        entry = getattr(module, class_name)
        setattr(entry, method, planted(stage, getattr(entry, method)))


class Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path, target) if name in ENTRIES else None
        if spec is not None:
            spec.loader = Loader(name, str(spec.origin))
        return spec


sys.meta_path.insert(0, Finder())
