"""Decides which of a script's launches `tridiff check` judges, and hands them to it."""

import contextlib
import ctypes
import dataclasses
import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tridiff_link import Link, Refused

# A launch is judged every time until that has taken so long, and from then on its 2nd, 4th, 8th time and so on.
_SECONDS_FOR_REPEATS = 0.25


@dataclasses.dataclass
class _History:
    count: int = 0
    seconds: float = 0
    was_withheld: bool = False  # since it would have faulted
    # Of the latest simulation that was slow: a digest of all that it was given, and what it left in each storage.
    given: bytes = b""
    left: list[bytes] = dataclasses.field(default_factory=list)


class _Context(threading.local):
    is_timed = False
    is_trial = False  # of an autotuner
    # The repeats of the launches that a GPU is timing, once each of those has been seen.
    timed: dict[tuple[object, ...], dict[str, Any]] | None = None
    tuning = ""  # names one run of an autotuner, once that has made a trial
    interpret: Callable[[list[Any]], str] | None = None  # runs the launch at hand in Triton's interpreter


def _caller() -> str:
    ours = tuple(
        os.path.dirname(sys.modules[name].__file__ or "") + os.sep
        for name in (__name__, "triton", "torch")
        if name in sys.modules
    )
    frame: Any = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(ours) or frame.f_code.co_filename.endswith("contextlib.py")
    ):
        frame = frame.f_back
    return f"{frame.f_code.co_filename.removeprefix(os.getcwd() + os.sep)}:{frame.f_lineno}"


def _test() -> str:
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]


def _launch_and_wait(really: Callable[[], object], errors: list[Exception]) -> str:
    """Returns the GPU's fault, if it has one. `errors` gets what the script is to see."""
    try:
        really()
    except Exception as error:
        errors.append(error)
    try:
        sys.modules["torch"].cuda.synchronize()
    except RuntimeError as fault:
        errors.append(fault)
        vars(errors[0])["tridiff_has_seen"] = True
        return str(fault).partition("\n")[0] or type(fault).__name__
    if errors:
        raise Refused
    return ""


class Judge:
    def __init__(self, socket_name: str, arch: str) -> None:
        self.arch = arch  # that is simulated; empty on a GPU
        self.is_on = True
        self.context = _Context()
        self.first_irs: dict[str, str] = {}  # by hash, for a Triton that does not keep them
        self.listeners: list[Callable[[dict[str, Any]], None]] = []  # are told each verdict
        self._socket_name = socket_name
        self._link: Link | None = None
        self._lock = threading.RLock()
        self._histories: dict[str, _History] = {}
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.RLock()

    def forget_launches(self) -> None:
        """None of the next ones counts as a repeat."""
        self._histories.clear()

    @contextlib.contextmanager
    def link(self) -> Iterator[Link]:
        with self._lock:
            if self._link is None or self._link.pid != os.getpid():
                self._link = Link(self._socket_name)
            yield self._link

    @contextlib.contextmanager
    def timing(self, is_trial: bool = False) -> Iterator[None]:
        """Meanwhile launches are made for their time, and not for their results."""
        context = self.context
        before = context.is_timed, context.is_trial, context.timed
        context.is_timed, context.is_trial, context.timed = True, context.is_trial or is_trial, None
        try:
            yield
        finally:
            repeats: list[dict[str, Any]] = list((context.timed or {}).values())
            context.is_timed, context.is_trial, context.timed = before
            with self.link() as link:
                for each in repeats:
                    link.send(each)

    def _about(self, name: str, *identity: object) -> dict[str, Any]:
        key = hashlib.sha256(repr((name, _test(), identity)).encode(errors="replace")).hexdigest()
        return {"name": name, "caller": _caller(), "test": _test(), "key": key}

    def _tell(self, about: dict[str, Any], answer: dict[str, Any]) -> None:
        for listener in self.listeners if "verdict" in answer and self.is_on else ():
            listener(about | answer)

    def report(self, status: str, name: str, reason: str) -> None:
        """That the compiler has "crashed", or that a launch has "raised" or is "not judged"."""
        about = self._about(name, reason)
        with self.link() as link:
            self._tell(about, link.ask(about | {"status": status, "reason": reason}))

    def launch(self, compiled: Any, values: tuple[Any, ...], really: Callable[[], object]) -> None:
        """`values` are the launcher's, and `really` calls that."""
        # Describing it again would take longer than a short kernel, and mislead an autotuner.
        if self.context.timed and (repeats := self.context.timed.get((compiled.hash, *values[:3]))):
            repeats["count"] += 1
            really()
            return
        from tridiff_describe import Launch  # noqa: PLC0415 (it imports Triton)
        from tridiff_source import Unsupported  # noqa: PLC0415

        if 0 in values[:3]:
            return
        try:
            if compiled.metadata.target.backend != "cuda":
                raise Unsupported(f"it is compiled for {compiled.metadata.target.backend}, and check knows only CUDA")
            described = Launch(compiled, values)
        except (Unsupported, TypeError, ValueError, OverflowError) as error:
            self.report("not judged", compiled.name, f"tridiff cannot take this launch: {error}.")
            really()
            return
        with self.link() as link:
            self._launch(link, compiled, described, [int(size) for size in values[:3]], really)

    def _launch(self, link: Link, compiled: Any, described: Any, grid: list[int], really: Callable[[], object]) -> None:
        from tridiff_tensors import is_in_graph  # noqa: PLC0415

        context = self.context
        about = self._about(compiled.name, compiled.hash, grid, described.identity(), context.is_timed, context.tuning)
        history = self._histories.setdefault(about["key"], _History())
        history.count += 1
        is_due = history.seconds < _SECONDS_FOR_REPEATS or history.count.bit_count() == 1
        is_judged = history.count == 1 or (not context.is_timed and (is_due or bool(context.tuning)))
        runner = self._runner(described.storages)
        if runner == "device" and is_in_graph():
            is_judged = False
            if history.count == 1:
                self.report(
                    "not judged", compiled.name, "It is launched only into a CUDA graph, where nothing can be read."
                )
                really()
                return
        if not (is_judged and self.is_on) and (runner == "device" or context.is_timed):
            link.send(about | {"status": "repeat"})
            if runner == "device" and not history.was_withheld:
                if context.timed is not None:
                    context.timed[(compiled.hash, *grid)] = about | {"status": "repeat", "count": 0}
                really()
            return

        errors: list[Exception] = []
        history.was_withheld = True

        def make() -> str:
            history.was_withheld = False
            if runner == "interpreter" and context.interpret:
                return context.interpret(described.storages)
            return _launch_and_wait(really, errors)

        if runner == "device":
            sys.modules["torch"].cuda.synchronize()
        if compiled.hash not in link.kernels:
            facts, texts = described.kernel(self.first_irs.pop(compiled.hash, None))
            link.send(about | facts | {"status": "kernel", "id": compiled.hash}, texts)
            link.kernels.add(compiled.hash)
        request = {
            "status": "launch",
            "kernel": compiled.hash,
            "grid": grid,
            "arguments": described.arguments,
            "other_allocations": described.other_allocations(),
            "runner": runner,
            "is_judged": (is_judged and self.is_on) or runner == "interpreter",
            "is_timed": context.is_timed,
            "is_trial": context.is_trial,
            "tuning": context.tuning,
        }
        is_slow = history.seconds > _SECONDS_FOR_REPEATS and runner == "simulator" and not request["other_allocations"]
        given = described.digest() if is_slow else b""
        if given and given == history.given:
            link.send(about | {"status": "repeat"})
            for storage, data in zip(described.storages, history.left, strict=True):
                ctypes.memmove(storage.start, data, len(data))
            return
        answer = link.ask(about | request, described.storages, make)
        if given:
            for other in self._histories.values():
                other.given, other.left = b"", []
            history.given, history.left = given, [each.read(each.start, each.size) for each in described.storages]
        history.seconds += answer["seconds"]
        if runner == "device" and history.was_withheld and not answer["fails"]:
            with contextlib.suppress(Refused):  # `errors` has the launcher's own
                make()  # tridiff gave up before it came to that
        self._tell(about, answer)
        if errors:
            raise errors[0]

    def _runner(self, storages: list[Any]) -> str:
        """A GPU cannot reach the host's tensors, unless they are pinned."""
        on_host = [each for each in storages if each.is_on_host and each.size]
        if not self.arch and "torch" in sys.modules:
            is_reachable = all(getattr(each.owner, "is_pinned", bool)() for each in on_host)
            if is_reachable or any(not each.is_on_host for each in storages):
                return "device"
        return "interpreter" if self.context.interpret and not self.context.is_timed else "simulator"
