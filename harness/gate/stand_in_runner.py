"""For tests: takes the place of tridiff-cuda-runner on a machine without a GPU, and interprets each kernel.

A cubin carries its PTX. If that has no xor, as after the tests' faulty ptxas, the kernel gets an or.
"""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2] / "backends" / "workers"))
interpret = importlib.import_module("interpret")


def handle(channel: Any, request: dict[str, Any], payload: bytearray) -> bool:
    cubin = payload[request["image_size"] * len(request["scalars"]) :]
    if not cubin.startswith(b"\x7fELF") or request["kernel"]["name"] != "kernel":
        raise ValueError("that is no compiled kernel")
    if b"xor.b32" not in cubin:
        request["source"] = request["source"].replace(" ^ ", " | ")
    return bool(interpret.handle(channel, request | {"processor_seconds": 60}, payload))


if __name__ == "__main__":
    interpret.serve(handle, name="stand-in", capability=int(os.environ.get("STAND_IN_SM", "90")), driver="no driver")
