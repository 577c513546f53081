"""Shows what a compilation for CUDA makes on its way: the IR after each pass, and PTX from LLVM's IR at any point."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import triton
from triton._C.libtriton import ir, llvm, passes

import adapter
import kernels
from channel import Channel, Header

# From here on the IR has no loops, and its values are no longer tensors.
_FIRST_LOWERING = "convert.scf_to_cf"
_LLVM_DUMP = re.compile(r"^(?:; )?\*\*\* IR Dump After (\w+).*\n", re.MULTILINE)


class _Stopped(BaseException):
    """Ends a compilation, with what is wanted of it."""


@contextlib.contextmanager
def _replacing(owner: Any, **values: object) -> Iterator[None]:
    """As unittest.mock would, which takes every worker a tenth of a second to import."""
    originals = {name: getattr(owner, name) for name in values}
    vars(owner).update(values)
    try:
        yield
    finally:
        vars(owner).update(originals)


@contextlib.contextmanager
def stopping_after(stage: str) -> Iterator[None]:
    """Ends a compilation quietly after its "passes" or its "lowering"."""

    def stop(*_args: object) -> None:
        raise _Stopped

    owner, next_step = (passes.convert, "add_scf_to_cf") if stage == "passes" else (llvm, "to_module")
    with _replacing(owner, **{next_step: stop}), contextlib.suppress(_Stopped):
        yield


def debug_log(work: Callable[[], object], **environment: str) -> str:
    """What `work` prints until it ends or crashes. It runs in a fork, since LLVM never switches its logs off again."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            try:
                os.environ.update(environment)
                os.dup2(log.fileno(), 2)
                work()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        log.seek(0)
        return log.read()


class Steps:
    """Runs each pass by itself, and sends each distinct module up to the lowering. It also says what is about to run,
    so that the last word before a crash tells where that was.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._last_pass = ""
        self._last_text = ""
        self._is_lowered = False

    def _keep(self, module: Any, name: str, pipeline: str) -> None:
        text = adapter.plain_text(module)
        if text != self._last_text:
            self._last_text = text
            self._channel.send("module", name=name, pipeline=pipeline, text=text, generic=adapter.generic_text(module))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        steps, real = self, ir.pass_manager

        class Queue:
            def __init__(self, context: Any) -> None:
                self.context = context
                self.passes: list[tuple[str, Callable[[Any], None]]] = []

            def enable_debug(self) -> bool:
                return False

            def run(self, module: Any, *args: object) -> None:
                if not steps._is_lowered:
                    steps._keep(module, f"what follows {steps._last_pass}", "")
                for name, add in self.passes:
                    steps._is_lowered |= name == _FIRST_LOWERING
                    manager = real(self.context)
                    add(manager)
                    pipeline = getattr(manager, "get_pipeline_str", str)().replace("any(", "builtin.module(", 1)
                    stage = "lowering" if steps._is_lowered else "pass"
                    steps._channel.send("running", stage=stage, name=name, pipeline=pipeline)
                    manager.run(module, *args)
                    steps._last_pass = name
                    if not steps._is_lowered:
                        steps._keep(module, name, pipeline)
                steps._channel.send("running", stage="lowering" if steps._is_lowered else "unknown")

        def queued(name: str, add: Callable[..., None]) -> Callable[..., None]:
            def call(manager: Any, *args: object, **keywords: object) -> None:
                if isinstance(manager, Queue):
                    manager.passes.append((name, lambda own: add(own, *args, **keywords)))
                else:
                    add(manager, *args, **keywords)

            return call

        self._channel.send("running", stage="front-end")
        with _replacing(ir, pass_manager=Queue), adapter.wrapping_passes(queued):
            yield


class Llvm:
    """Keeps LLVM's IR from before its optimizer, or from after each of its passes too."""

    def __init__(self, channel: Channel, keeps_each_pass: bool) -> None:
        self._channel = channel
        self._keeps_each_pass = keeps_each_pass
        self._modules: list[tuple[str, str]] = []
        self._translate: Callable[[str], str] = str

    def ptx(self) -> list[dict[str, str]]:
        """For each module."""
        return [{"name": name, "ptx": self._translate(text), "text": text} for name, text in self._modules]

    def _keep_dumps(self, optimize: Callable[[], None]) -> None:
        parts = _LLVM_DUMP.split(debug_log(optimize, LLVM_IR_ENABLE_DUMP="1", DISABLE_LLVM_OPT="print-module-scope"))
        for name, dump in zip(parts[1::2], parts[2::2], strict=True):
            text = re.sub(r"^(\*\*\* IR|Running |Invalidating |Skipping |Clearing ).*\n", "", dump, flags=re.MULTILINE)
            if "source_filename" in text[:200] and text.strip() != self._modules[-1][1].strip():
                self._modules.append((name, text))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        optimize, translate = llvm.optimize_module, llvm.translate_to_asm

        def watched_optimize(module: Any, *args: object, **keywords: object) -> None:
            self._channel.send("running", stage="llvm")
            self._modules.append(("", str(module)))
            if self._keeps_each_pass:
                self._keep_dumps(lambda: optimize(module, *args, **keywords))
            optimize(module, *args, **keywords)

        def watched_translate(text: str, *args: object, **keywords: object) -> str:
            self._translate = lambda other: str(translate(other, *args, **keywords))
            ptx = self._translate(text)
            self._channel.send("running", stage="ptxas")
            return ptx

        with _replacing(llvm, optimize_module=watched_optimize, translate_to_asm=watched_translate):
            yield


def lower(request: Header, ttgir: str) -> str:
    """The PTX for a module whose layouts are chosen, without LLVM's optimizer. Its line numbers are the module's."""
    translate = llvm.translate_to_asm

    def translate_and_stop(*args: object, **keywords: object) -> None:
        raise _Stopped(translate(*args, **keywords))

    with (
        kernels.loaded(request),
        _replacing(llvm, optimize_module=lambda *_args, **_keywords: None, translate_to_asm=translate_and_stop),
    ):
        path = kernels.folder() / "kernel.ttgir"
        path.write_text(ttgir)
        try:
            triton.compile(str(path), options=request["options"])
        except _Stopped as translated:
            return str(translated.args[0])
    raise RuntimeError("Triton made no PTX")
