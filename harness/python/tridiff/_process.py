"""Runs the executable for the module, so that a command means the same in both."""

import fcntl
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeAlias

from tridiff._native import BadInput, CannotTest, executable

StrPath: TypeAlias = str | os.PathLike[str]
Progress: TypeAlias = Callable[[str], object]

ERROR_PREFIX = "tridiff: "
# The options that repeat, and whose arguments are therefore named in the plural.
SINGULARS = {"backends": "backend", "suites": "suite", "ops": "op", "types": "type"}


def words_for(name: str, value: object) -> Iterator[str]:
    """The words of the command line that stand for a keyword argument."""
    option = "--" + SINGULARS.get(name, name).replace("_", "-")
    if value is None or value is False:
        return
    if value is True:
        yield option
    elif isinstance(value, timedelta):
        yield f"{option}={value.total_seconds()}"
    elif isinstance(value, Mapping):
        yield from (f"{option}={key}={item}" for key, item in value.items())
    elif isinstance(value, str | os.PathLike):
        if not os.fspath(value):
            raise BadInput(f"{name} is empty; pass None for its default")
        yield f"{option}={os.fspath(value)}"
    elif isinstance(value, Iterable):
        words = [word for item in value for word in words_for(name, item)]
        if not words:
            raise BadInput(f"{name} is empty; pass None for its default")
        yield from words
    else:
        yield f"{option}={value}"


def call(
    command: str,
    options: Mapping[str, object],
    paths: Sequence[StrPath] = (),
    progress: Progress | None = None,
    script: Sequence[str] = (),
) -> tuple[dict[str, Any], bool]:
    """The command's JSON, and whether it passed. After Ctrl-C it stores what it has, and then that is raised."""
    words = [word for name, value in options.items() for word in words_for(name, value)]
    # With a slash in front, no path is taken for an option.
    words += [os.path.join(".", path) if os.fspath(path).startswith("-") else os.fspath(path) for path in paths]
    words += [script[0], "--", *script[1:]] if script else []
    reader, writer = os.pipe()
    with open(reader, "rb") as theirs, open(writer, "wb"), tempfile.TemporaryFile() as stdout:
        process = subprocess.Popen(
            [executable(), command, "--json", "--config=none", *words],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            pass_fds=[reader],
            encoding="utf-8",
            errors="backslashreplace",
        )
        with process:
            try:
                # If this process dies, its end of the pipe closes, and the kernel ends the command.
                fcntl.fcntl(theirs, fcntl.F_SETOWN, process.pid)
                fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGTERM)
                fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
                error = follow(process.stderr or (), progress)
            except BaseException:
                stop(process)
                raise
        stdout.seek(0)
        text = stdout.read()
    if process.returncode == 2:
        raise BadInput(error)
    if process.returncode not in (0, 1):
        obstacles = json.loads(text).get("obstacles", []) if process.returncode == 3 and text else []
        raise CannotTest(error or " ".join(obstacles) or f"tridiff {command} ended with status {process.returncode}")
    return json.loads(text), process.returncode == 0


def follow(lines: Iterable[str], progress: Progress | None) -> str:
    """Hands on each line of progress, and returns the error that the lines end with."""
    error = ""
    for line in lines:
        if error or line.startswith(ERROR_PREFIX):
            error += line
        elif progress is not None:
            progress(line.rstrip("\n"))
    return error.removeprefix(ERROR_PREFIX).strip()


def stop(process: "subprocess.Popen[str]") -> None:
    """Asks the command to end, and waits for it. A second Ctrl-C does not wait."""
    process.terminate()
    try:
        process.communicate()
    finally:
        process.kill()
