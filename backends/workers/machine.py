"""Tells what the machine does to a worker from what Triton does. backends/core/worker.cc acts on the difference."""

import functools
import os
import resource
import signal
import subprocess
from pathlib import Path
from typing import Any

# What a user, a batch system, a resource limit or the kernel's out-of-memory killer sends. As in support/process.cc.
_OUTSIDE_SIGNALS = {
    getattr(signal, f"SIG{name}") for name in ("KILL", "TERM", "HUP", "INT", "QUIT", "USR1", "USR2", "XCPU", "XFSZ")
}
_MEMORY_LIMIT = 8 << 30


def pass_on_outside_kill(returncode: int) -> None:
    """If a child, or the child of a wrapper script, was killed from outside, exit as a shell would: with 128 + N."""
    number = -returncode if returncode < 0 else returncode - 128
    if number in _OUTSIDE_SIGNALS:
        os._exit(128 + number)


@functools.cache
def watch_for_kills() -> None:
    """Triton would report a killed ptxas as a failed compilation, and the interpreter would wrap a SIGINT."""
    wait = subprocess.Popen.wait

    def watching_wait(process: Any, timeout: float | None = None) -> int:
        returncode = wait(process, timeout)
        pass_on_outside_kill(returncode)
        return returncode

    subprocess.Popen.wait = watching_wait  # type: ignore[method-assign, assignment]
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def limit_memory() -> None:
    """Make a runaway compiler fail by itself, before it takes the machine along."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    if hard == resource.RLIM_INFINITY or hard >= _MEMORY_LIMIT:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, hard))


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def _commit_room() -> float:
    """How much more the kernel would promise. Unless overcommit is off, it promises anything and kills later."""
    try:
        if Path("/proc/sys/vm/overcommit_memory").read_text().strip() != "2":
            return float("inf")
        kib = {line.split(":")[0]: int(line.split()[1]) for line in Path("/proc/meminfo").read_text().splitlines()}
        return (kib["CommitLimit"] - kib["Committed_AS"]) << 10
    except (OSError, KeyError):
        return float("inf")


def had_memory(pid: int = 0, error: BaseException | None = None) -> bool:
    """Whether the process could have had all that limit_memory() allows. If so, a failed allocation is Triton's fault.

    `error` is what this process caught.
    """
    while error and (earlier := error.__cause__ or error.__context__):
        error = earlier
    # These come from a system call or from Python's own small objects, and not from one absurd request of Triton's.
    is_modest = isinstance(error, OSError) or (type(error) is MemoryError and not error.args)
    if is_modest and peak_bytes() < _MEMORY_LIMIT // 4:
        return False
    try:
        data, space = (resource.prlimit(pid, kind)[0] % 2**64 for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
    except OSError:
        return True
    return min(data, space // 2, _commit_room()) >= _MEMORY_LIMIT
