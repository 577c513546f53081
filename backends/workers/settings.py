"""Worker: says which of the named environment variables can have no effect on this toolchain, and exits."""

import mmap
import os
import re
import shutil
import sys
from pathlib import Path

import triton

import adapter
import kernels
import probe
from channel import Channel

# The system reads these, and not Triton.
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")


def files_used(capability: int) -> list[str]:
    """The assembler and the libraries that a compilation really takes."""
    words: list[str] = []

    def listen(event: str, arguments: tuple[object, ...]) -> None:
        if event in ("subprocess.Popen", "os.system") and "--gpu-name" in str(arguments):
            command = arguments[1] if event == "subprocess.Popen" else arguments[0]
            words.extend(map(str, command) if isinstance(command, list) else str(command).split())

    sys.addaudithook(listen)
    adapter.compile_for("cuda", capability)
    with kernels.loaded(kernels.WARM_UP) as kernel:
        compiled = kernel.run(kernels.Pointer("int32", 0), grid=(1,), warmup=True)
    return [shutil.which(words[0]) or words[0], *dict(compiled.metadata.extern_libs).values()]


def mentions(path: Path, name: str) -> bool:
    if path.stat().st_size == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(os.fsencode(name)) >= 0


def complaint(name: str, python: str, capability: int) -> str:
    value = os.environ[name]
    if tool := re.fullmatch(r"TRITON_(PTXAS|LIBDEVICE)\w*_PATH", name):
        if adapter.is_ascend():
            return "triton-ascend does not use it"
        used = files_used(capability)
        if os.path.realpath(shutil.which(value) or value) in map(os.path.realpath, used):
            return ""
        why = f"for sm_{capability} Triton uses {used[0 if tool[1] == 'PTXAS' else -1]}"
        if not os.path.isfile(value):
            return f"there is no such file, and {why}"
        other = name == "TRITON_PTXAS_PATH" and used[0].endswith("-blackwell")
        return why + ("; set TRITON_PTXAS_BLACKWELL_PATH" if other else "")
    if name in _SEARCH_PATHS:
        first = value.split(":")[0]
        return f"there is no {first}" if ("/" in first or name != "LD_PRELOAD") and not os.path.exists(first) else ""
    readers = [Path(shutil.which(python) or python), *probe.additions(), *probe.package_files(Path(triton.__path__[0]))]
    if any(mentions(path, name) for path in readers):
        return ""
    if name.startswith(probe.SETTINGS):
        return f"Triton {triton.__version__} does not read it; a script that only uses it itself must unset it"
    return f"Triton {triton.__version__} does not read it; if something else does, set it in an environment script"


if __name__ == "__main__":
    complaints = {name: complaint(name, sys.argv[1], int(sys.argv[2])) for name in sys.argv[3:]}
    Channel().send("ready", complaints={name: text for name, text in complaints.items() if text})
