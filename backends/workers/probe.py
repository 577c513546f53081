"""Worker: says what this Python is, or why it is no toolchain, and exits."""

import hashlib
import importlib
import importlib.metadata
import os
import platform
import sys
import zlib
from pathlib import Path

from channel import Channel

_SETTINGS = ("TRITON_", "DISABLE_", "PTXAS_", "LLVM_", "MLIR_")
_NOT_SETTINGS = ("TRITON_CACHE_DIR", "TRITON_HOME")
# Python, the compiler's library, libdevice, and the tools in bin, which have no suffix.
_SUFFIXES = (".py", ".so", ".bc", ".c", "")


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def fingerprint(package: Path) -> str:
    """Covers Triton's files, wherever it is installed, and the settings and files that the environment names."""
    entries = []
    for folder, _, names in os.walk(package, followlinks=True):
        paths = [Path(folder, name) for name in names]
        entries += [f"{path.relative_to(package)} {checksum(path)}" for path in paths if path.suffix in _SUFFIXES]
    for name, value in os.environ.items():
        if name.startswith(_SETTINGS) and name not in _NOT_SETTINGS:
            entries.append(f"{name} {checksum(Path(value)) if os.path.isfile(value) else value}")
    return hashlib.sha256(os.fsencode("\n".join(sorted(entries)))).hexdigest()[:16]


def torch_version() -> str:
    try:
        return importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        return ""


def main() -> None:
    channel = Channel()
    modules = {}
    for name in ("triton", "numpy"):
        try:
            modules[name] = importlib.import_module(name)
        except Exception as error:
            advice = "install it there, or name another Python with --toolchain"
            channel.send("error", text=f"{sys.executable} cannot import {name} ({error}); {advice}")
            return
    channel.send(
        "ready",
        python=platform.python_version(),
        triton=modules["triton"].__version__,
        numpy=modules["numpy"].__version__,
        torch=torch_version(),
        fingerprint=fingerprint(Path(modules["triton"].__path__[0])),
    )


if __name__ == "__main__":
    main()
