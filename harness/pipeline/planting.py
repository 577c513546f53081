"""For tests: a toolchain that is the real Triton with planted failures, and small cases to meet them."""

import dataclasses
import json
import shlex
import sys
from pathlib import Path
from typing import Any, Literal

# The literal in the kernel of `xor_case`. A plant with `only=MARK` hits that kernel and spares others.
MARK = "12345"

Stage = Literal["compiler", "interpreter"]
Kind = Literal[
    "segfault",
    "abort",
    "exception",
    "varying-exception",  # its message quotes a name, and is another each time
    "hang",
    "wrong",  # the interpreter flips a bit of what it stores; the compiler leaves out the stores
    "kill",  # SIGKILL for the process that has the kernel, as from an administrator or a lack of memory
    "kill-worker",  # the same for its parent too
    "unimplemented",  # the interpreter says that it lacks an op
    "resources",  # the compiled kernel asks for more shared memory than any GPU has
    "upgrade",  # the toolchain's files change
    "upgrade-and-kill",  # the same, and the worker must start again from the new files
]


@dataclasses.dataclass(frozen=True)
class Plant:
    """A failure, and when it fires. Each compilation or launch of a kernel that it applies to is one call."""

    stage: Stage
    kind: Kind
    rate: float = 1.0
    seed: int = 0  # with the number of a call, decides whether `rate` hits it
    calls: tuple[int, ...] = ()  # it also fires on these calls, counted from 1 over all processes
    limit: int | None = None  # it fires at most so many times
    only: str = ""  # it applies to the kernels that have this in their source
    self_test: bool = False  # it also applies to the kernels with which tridiff tests a backend
    elements: int = 1  # how many elements of each store the interpreter gets wrong


class PlantedToolchain:
    """`python` runs `real_python` with the plants. Its fingerprint depends on the folder's name, and not on them."""

    def __init__(self, folder: Path, *plants: Plant, real_python: str = sys.executable) -> None:
        self._folder = folder.absolute()
        self._folder.mkdir(parents=True)
        hooks = Path(__file__).with_name("planting_hooks.py").read_text()
        (self._folder / "sitecustomize.py").write_text(f"{hooks}\n# {folder.name}\n")
        self.python = self._folder / "python"
        variables = f"PYTHONDONTWRITEBYTECODE=1 PYTHONPATH={shlex.quote(str(self._folder))}"
        self.python.write_text(f'#!/bin/sh\n{variables} exec {shlex.quote(real_python)} "$@"\n')
        self.python.chmod(0o755)
        self.replant(*plants)

    def replant(self, *plants: Plant) -> None:
        """Replaces the plants, and counts from zero again."""
        for log in self._folder.glob("*.log"):
            log.unlink()
        (self._folder / "plants.json").write_text(json.dumps([dataclasses.asdict(plant) for plant in plants]))

    @property
    def fired(self) -> int:
        """How many times a plant has fired."""
        return sum(len(log.read_text().splitlines()) for log in self._folder.glob("fired-*.log"))


def xor_case(literal: int | str = MARK, beside: Path | None = None) -> dict[str, Any]:
    """A case that Triton gets right: out = in ^ literal, on four int32. It follows the kernel of the case `beside`."""
    case: dict[str, Any] = {"format": "tridiff-case", "version": 2, "buffers": [], "params": [], "body": []}
    case["inputs"] = [{"scalars": {}, "buffers": []}]
    if beside is not None:
        case |= json.loads(beside.read_text())
    for name in ("source", "target"):
        case["params"].append({"name": name, "type": "*int32", "buffer": len(case["buffers"])})
        case["buffers"].append({"type": "int32", "size": 4})
    case["body"] += [
        {"let": ["index: int32[4]"], "op": "arange", "shape": [4], "start": 0},
        {"let": ["sources: *int32[4]"], "op": "addptr", "args": ["source", "index"]},
        {"let": ["loaded: int32[4]"], "op": "load", "args": ["sources"]},
        {"let": ["result: int32[4]"], "op": "xor", "args": ["loaded", f"{literal}: int32"]},
        {"let": ["targets: *int32[4]"], "op": "addptr", "args": ["target", "index"]},
        {"op": "store", "args": ["targets", "result"]},
    ]
    for inputs in case["inputs"]:
        inputs["buffers"] += ["00000001 00000002 00000003 00000004", None]
    return case


def write_cases(folder: Path, *cases: dict[str, Any]) -> Path:
    folder.mkdir(parents=True)
    for number, case in enumerate(cases):
        (folder / f"{number}.json").write_text(json.dumps(case))
    return folder
