"""Worker: installs a Triton into an environment of its own, or lists the releases. It runs in the default Python."""

import contextlib
import fcntl
import importlib.util
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterator
from pathlib import Path

from channel import Channel

_QUIET = ("--disable-pip-version-check", "--no-input")


def _run(*command: str | Path) -> str:
    """Exits with the end of its output if it fails."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    if done.returncode != 0:
        sys.exit("\n".join(done.stdout.strip().splitlines()[-15:]))
    return done.stdout


@contextlib.contextmanager
def _pip() -> Iterator[list[str | Path]]:
    """The command for pip, which an environment that uv made lacks."""
    if importlib.util.find_spec("pip"):
        yield [sys.executable, "-m", "pip", *_QUIET]
        return
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True, with_pip=True)
        yield [Path(folder, "bin/python"), "-m", "pip", *_QUIET]


def _install(folder: Path, requirement: str) -> None:
    venv.create(folder, symlinks=True, clear=True)
    python = folder / "bin/python"
    # Triton 3.2 imports setuptools, and up to 3.6 its interpreter needs NumPy below 2.4.
    lacking = [each for each in ("setuptools", "numpy<2.4") if not importlib.util.find_spec(each.partition("<")[0])]
    if shutil.which("uv") and not importlib.util.find_spec("pip"):
        _run("uv", "pip", "install", "--python", python, "--", requirement, *lacking)
    else:
        with _pip() as pip:
            _run(*pip, "--python", python, "install", "--", requirement, *lacking)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}, scheme="posix_prefix"))
    if not (packages / "triton").is_dir():
        sys.exit("it has no package triton")
    # They come after the environment's own packages, so only Triton is replaced.
    theirs = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    (packages / "users-packages.pth").write_text(
        "".join(f"import site; site.addsitedir({each!a})\n" for each in theirs)
    )


def install(folder: Path, requirement: str, shown: str) -> None:
    marker = folder / "requirement.txt"
    with (folder.parent / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            if not marker.exists():
                _install(folder, requirement)
                marker.write_text(shown)
        finally:
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)


def versions() -> list[str]:
    with _pip() as pip:
        listed = _run(*pip, "index", "versions", "triton")
    return "".join(re.findall("^Available versions: (.*)", listed, re.MULTILINE)).split(", ")


if __name__ == "__main__":
    channel = Channel()
    if sys.argv[1] == "install":
        install(Path(sys.argv[2]), *sys.argv[3:])
        channel.send("installed")
    else:
        channel.send("listed", versions=versions())
