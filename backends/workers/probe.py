"""Worker: says what this Python is and which of the named features it lacks, or why it is no toolchain, and exits."""

import hashlib
import importlib
import importlib.metadata
import os
import platform
import re
import shutil
import sys
import zlib
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

from channel import Channel

SETTINGS = ("TRITON_", "DISABLE_", "PTXAS_", "LLVM_", "MLIR_")
# Python, the compiler's library, libdevice, and the tools in bin, which have no suffix.
_SUFFIXES = (".py", ".so", ".bc", ".c", "")


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            value = zlib.crc32(block, value)
    return value


def package_files(package: Path) -> list[Path]:
    paths = [Path(folder, name) for folder, _, names in os.walk(package, followlinks=True) for name in names]
    return [path for path in paths if path.suffix in _SUFFIXES and path.is_file()]


def additions() -> list[Path]:
    """What changes the compiler from outside its package: a shared LLVM, tools, and what Python runs as it starts."""
    libraries = re.findall(r"/.*/lib(?:LLVM|MLIR)[^/\n]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    hooks = [getattr(sys.modules.get(name), "__file__", None) for name in ("sitecustomize", "usercustomize")]
    return sorted({Path(name) for name in libraries + hooks + ascend_tools() if name})


def is_ascend() -> bool:
    return bool(importlib.import_module("adapter").is_ascend())


def ascend_tools() -> list[str | None]:
    """The programs that triton-ascend would run, which its own cache key leaves out."""
    if not is_ascend():
        return []
    ascend = importlib.import_module("ascend")
    ascend.find_tools()
    return [shutil.which(name) for name in ascend.TOOLS]


def ascend_parts() -> dict[str, str] | None:
    if not is_ascend():
        return None
    ascend = importlib.import_module("ascend")
    ascend.find_tools()
    return {
        "bishengir": ascend.bishengir_version(),
        "cann": ascend.cann_version(),
        "torch_npu": version_of("torch_npu"),
    }


def digest(entries: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\n".join(sorted(entries)))).hexdigest()[:16]


def start_checksums(package: Path, threads: Executor) -> dict[Path, Future[int]]:
    """The largest first. They are most of a gigabyte, and are read while NumPy is imported."""
    paths = sorted(package_files(package), key=lambda path: -path.stat().st_size)
    return {path.relative_to(package): threads.submit(checksum, path) for path in paths}


def fingerprints(checksums: dict[Path, Future[int]], numpy: str, parts: dict[str, str] | None) -> dict[str, str]:
    """Of Triton's files, wherever it is installed; and of those with its settings and the files that they name."""
    files = [f"{path} {value.result()}" for path, value in checksums.items()]
    files += [f"numpy {numpy}", *(f"{path.name} {checksum(path)}" for path in additions())]
    files += [f"{name} {version}" for name, version in (parts or {}).items()]
    settings = []
    for name, value in os.environ.items():
        if name.startswith(SETTINGS) and os.path.isfile(value):
            settings.append(f"{name} {checksum(Path(value))}")
        elif name.startswith(SETTINGS):
            settings.append(f"{name} {value}")
    return {"files": digest(files), "fingerprint": digest(files + settings)}


def watched_files(package: Path, numpy: str) -> list[str]:
    """All that the fingerprint is made from, by the paths that Python found them under."""
    named = [value for name, value in os.environ.items() if name.startswith(SETTINGS) and os.path.isfile(value)]
    paths = [*map(Path, (sys.executable, numpy, *named)), *package_files(package), *additions()]
    return [str(path.absolute()) for path in paths]


def version_of(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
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
        if name == "triton":
            checksums = start_checksums(Path(modules[name].__path__[0]), ThreadPoolExecutor(4))
    try:
        missing = importlib.import_module("offers").missing(sys.argv[1:])
    except Exception as error:
        channel.send("error", text=f"tridiff cannot drive Triton {modules['triton'].__version__}: {error!r}")
        return
    parts = ascend_parts()
    # In the fork this is the release of upstream's that it started from.
    version = modules["triton"].__version__
    channel.send(
        "ready",
        b"",
        python=platform.python_version(),
        triton=f"{version_of('triton-ascend') or version}+ascend" if parts else version,
        numpy=modules["numpy"].__version__,
        torch=version_of("torch"),
        ascend=parts,
        missing=missing,
        watched=watched_files(Path(modules["triton"].__path__[0]), str(modules["numpy"].__file__)),
        **fingerprints(checksums, modules["numpy"].__version__, parts),
    )


if __name__ == "__main__":
    main()
