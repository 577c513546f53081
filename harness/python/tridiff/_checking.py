"""Judges the launches that this very process makes."""

import contextlib
import dataclasses
import importlib
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from tridiff._native import BadInput, CannotTest, executable
from tridiff._process import ERROR_PREFIX, words_for


@dataclasses.dataclass(frozen=True)
class Launch:
    """The verdict on one launch, as in the JSON of `tridiff check`."""

    kernel: str
    verdict: str
    reason: str
    judged_share: float
    caller: str
    fails: bool

    def __str__(self) -> str:
        return f"{self.kernel}, launched at {self.caller}: {self.verdict}\n  " + self.reason.replace("\n", "\n  ")


class LaunchFailed(AssertionError):
    """A launch is wrong, by the fault of the compiler, the interpreter or the kernel."""


# Triton is changed once for each process, so there is one judge: its options, its process, and the hooks' object.
_started: list[tuple[list[str], "subprocess.Popen[str]", Any]] = []


def start(arch: str | None, budget: float | None) -> Any:
    """Returns the hooks' Judge, which is off. tridiff ends with this process, when its stdin closes."""
    words = [*words_for("arch", arch), *words_for("budget", budget)]
    if "tridiff_check" in sys.modules and not _started:
        raise BadInput("this process is already being checked by `tridiff check`")
    if not _started:
        command = [str(executable()), "check", "--listen", "--config=none", *words]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True)
        assert process.stdout is not None
        folder, setting = (process.stdout.readline().rstrip("\n") for _ in range(2))
        if not setting:
            error = process.communicate()[1].removeprefix(ERROR_PREFIX).strip()
            raise (BadInput if process.returncode == 2 else CannotTest)(error)
        sys.path.append(folder)
        judge = importlib.import_module("tridiff_check").install(setting)
        judge.is_on = False
        _started.append((words, process, judge))
    if words and words != _started[0][0]:
        raise BadInput("arch and budget can be chosen only once in a process")
    return _started[0][2]


@contextlib.contextmanager
def collecting(judge: Any) -> Iterator[list[Launch]]:
    launches: list[Launch] = []
    was_on, judge.is_on = judge.is_on, True
    judge.listeners.append(
        lambda said: launches.append(
            Launch(said["name"], said["verdict"], said["reason"], said["judged_share"], said["caller"], said["fails"])
        )
    )
    judge.forget_launches()
    try:
        yield launches
    finally:
        judge.listeners.pop()
        judge.is_on = was_on


def describe(launches: list[Launch]) -> str:
    return "\n".join(dict.fromkeys(map(str, launches)))


@contextlib.contextmanager
def checking(*, arch: str | None = None, budget: float | None = None) -> Iterator[list[Launch]]:
    """Judges each Triton launch in the block, and gives a list that grows with the verdicts.

    At the end of the block it raises LaunchFailed if a launch is wrong, and otherwise CannotTest if one could not be
    judged or there was none.
    """
    with collecting(start(arch, budget)) as launches:
        try:
            yield launches
        except Exception as error:
            # A wrong launch is the likely cause of whatever went wrong after it.
            if failed := [each for each in launches if each.fails]:
                raise LaunchFailed(describe(failed)) from error
            raise
    if failed := [each for each in launches if each.fails]:
        raise LaunchFailed(describe(failed))
    unjudged = [each for each in launches if each.verdict != "right"]
    if unjudged or not launches:
        raise CannotTest(describe(unjudged) or "no Triton kernel was launched")
