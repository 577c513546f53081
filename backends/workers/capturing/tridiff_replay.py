"""Launches both sides of a gate on the inputs of the script's launch. harness/scripts/replay.cc is the other end."""

import contextlib
import ctypes
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from tridiff_machine_code import MachineCode

_PAGE = 4096
_MOST_PAGES = 256  # of one tensor, that tridiff is shown
_FLUSH_BYTES = 256 << 20  # far more than any L2 cache
_WARM_UP_ROUNDS = 2


def _bytes_in(tensor: Any) -> bytes:
    copy = tensor.cpu()
    return ctypes.string_at(copy.data_ptr(), copy.numel())


class _Memory:
    """One allocation, with what it held before the script's launch."""

    def __init__(self, torch: Any, storage: Any) -> None:
        self.start: int = storage.start
        self.live = torch.empty(0, dtype=torch.uint8, device=storage.owner.device).set_(storage.owner)
        self.before = self.after = self.live.clone()

    def changed_pages(self) -> Iterator[slice]:
        """Some of those that differ from the script's output, from all over it."""
        whole = len(self.live) // _PAGE * _PAGE
        differs = self.live != self.after
        pages = differs[:whole].view(-1, _PAGE).any(1).nonzero().flatten().tolist()
        pages += [whole // _PAGE] * bool(differs[whole:].any())
        for page in pages[:: len(pages) // _MOST_PAGES + 1]:
            yield slice(page * _PAGE, (page + 1) * _PAGE)


class Replay:
    """Is made just before the script's launch. Afterwards each request leaves the tensors as that launch left them."""

    def __init__(self, storages: Sequence[Any]) -> None:
        self._torch: Any = sys.modules["torch"]
        self._codes: list[MachineCode] = []
        self._scratch: list[Any] = []
        self._written: dict[int, _Memory] = {}  # by either side
        self._error = ""
        largest = {each.start: each for each in sorted(storages, key=lambda each: each.size) if each.size}
        try:
            self._memories = [_Memory(self._torch, each) for each in largest.values()]
            self._torch.cuda.synchronize()  # the launch may be on another stream
        except RuntimeError:
            self._memories, self._error = [], "the GPU has no room for a copy of its tensors"

    def serve(self, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        if self._error:
            return {"error": self._error}, b""
        try:
            return (
                self._compare(request["launches"]) if request["status"] == "compare" else self._time(request["rounds"])
            )
        except RuntimeError as error:
            return {"error": str(error).partition("\n")[0]}, b""

    def close(self) -> None:
        for code in self._codes:
            code.unload()

    def _allocate(self, size: int) -> int:
        self._scratch.append(self._torch.zeros(size, dtype=self._torch.uint8, device="cuda"))
        return int(self._scratch[-1].data_ptr())

    @contextlib.contextmanager
    def _borrowing(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._torch.cuda.synchronize()
            for memory in self._written.values():
                memory.live.copy_(memory.after)
            self._torch.cuda.synchronize()

    def _restore(self) -> None:
        """A kernel that updates a counter or a lock may go astray on its own output."""
        for memory in self._written.values():
            if not memory.live.is_cuda:
                self._torch.cuda.synchronize()
            memory.live.copy_(memory.before)

    def _run(self, code: MachineCode) -> None:
        self._restore()
        code.launch()
        self._torch.cuda.synchronize()
        self._written |= {each.start: each for each in self._memories if not each.live.equal(each.before)}

    def _compare(self, launches: list[dict[str, Any]]) -> tuple[dict[str, Any], bytes]:
        for memory in self._memories:
            if not memory.live.equal(memory.before):
                memory.after = memory.live.clone()
                self._written[memory.start] = memory
        for launch in launches:
            self._codes.append(MachineCode(launch, self._torch.cuda.current_stream().cuda_stream, self._allocate))
        baseline, candidate = self._codes
        pieces, data = [], []
        with self._borrowing():
            self._run(candidate)
            varies = not all(each.live.equal(each.after) for each in self._memories)
            self._run(baseline)
            for memory in self._written.values():
                for page in memory.changed_pages():
                    data += [_bytes_in(memory.live[page]), _bytes_in(memory.after[page])]
                    pieces.append((memory.start + page.start, len(data[-1])))
        return {"varies": varies, "pieces": pieces}, b"".join(data)

    def _time(self, rounds: int) -> tuple[dict[str, Any], bytes]:
        torch = self._torch
        flush = torch.zeros(_FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
        events = [
            [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in self._codes]
            for _ in range(_WARM_UP_ROUNDS + rounds)
        ]
        with self._borrowing():
            # Each launch follows the other side's, since code that has just run may start sooner.
            for sides in events:
                for code, (start, end) in zip(self._codes, sides, strict=True):
                    self._restore()
                    # It also keeps the GPU busy until the launch is queued, so that Python's time does not count.
                    flush.zero_()
                    start.record()
                    code.launch()
                    end.record()
        seconds = [[start.elapsed_time(end) / 1e3 for start, end in sides] for sides in events[_WARM_UP_ROUNDS:]]
        return {"seconds": seconds}, b""
