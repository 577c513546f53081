"""Plants the faults of planted_bench. Test equipment: tridiff neither ships nor loads this folder.

Without arguments it lists the faults in the place that PLANTED_IN names. Otherwise it runs a worker script with
that stage of Triton patched. A compilation gets the fault that PLANTED_FAULT names. With PLANTED_SURVEY, it notes
which would fit, and stops.
"""

import os
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pass_faults
import ptx_faults

Rewrites = Mapping[str, Callable[[str], str]]


class Surveyed(Exception):
    """The rest of the compilation is not needed."""


def planted(text: str, rewrites: Rewrites) -> str:
    if "PLANTED_SURVEY" in os.environ:
        fitting = [name for name, rewrite in rewrites.items() if rewrite(text) != text]
        Path(os.environ["TRITON_CACHE_DIR"], "faults.txt").write_text("\n".join(fitting))
        raise Surveyed
    name = os.environ["PLANTED_FAULT"]
    changed = rewrites[name](text)
    if changed == text:
        raise ValueError(f"the fault '{name}' changes nothing in this kernel")
    return changed


def in_ptx(ptx: str) -> str:
    return planted(ptx, {fault.name: fault.plant for fault in ptx_faults.FAULTS})


def in_ttir(module: Any) -> Any:
    import adapter  # noqa: PLC0415

    rewrites = {fault.name: fault.rewrite for fault in pass_faults.PASS_FAULTS}
    return pass_faults.rewritten(module, planted(adapter.generic_text(module), rewrites))


def run_worker(stage: str, plant: Callable[[Any], Any]) -> None:
    from triton.backends.nvidia.compiler import CUDABackend  # noqa: PLC0415

    make = vars(CUDABackend)[stage]  # a method or a static one

    def make_and_plant(backend: object, *args: object) -> object:
        made = make.__get__(backend)(*args)
        return plant(made) if os.environ.keys() & {"PLANTED_SURVEY", "PLANTED_FAULT"} else made

    setattr(CUDABackend, stage, make_and_plant)
    del sys.argv[0]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    in_passes = os.environ["PLANTED_IN"] == "passes"
    if len(sys.argv) > 1:
        run_worker(*(("make_ttir", in_ttir) if in_passes else ("make_ptx", in_ptx)))
    elif in_passes:
        print("\n".join(f"{fault.name}\tdefault" for fault in pass_faults.PASS_FAULTS))
    else:
        print("\n".join(f"{fault.name}\t{fault.profile}" for fault in ptx_faults.FAULTS))
