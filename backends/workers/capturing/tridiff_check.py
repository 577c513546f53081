"""Changes Triton so that `tridiff check` sees each compilation and each launch."""

import functools
import os
import re
import sys
import traceback
import types
import uuid
from collections.abc import Callable
from typing import Any

import tridiff_torch
from tridiff_imports import on_import
from tridiff_judge import Judge


class _Launcher:
    """Stands in for a compiled kernel's, through which the JIT, torch.compile and all others launch."""

    def __init__(self, judge: Judge, compiled: Any, launcher: Any) -> None:
        self._parts = judge, compiled, launcher

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_parts")[2], name)

    def __call__(self, *values: object, **keywords: object) -> None:
        judge, compiled, launcher = self._parts
        really = functools.partial(launcher, *values, **keywords)
        if judge.arch:
            sys.modules["tridiff_driver"].check_launch(compiled, values)
        if judge.is_on or judge.arch:
            judge.launch(compiled, values, really)
        else:
            really()


def _hook_launches(judge: Judge, compiled_kernel: Any) -> None:
    def get(self: Any) -> _Launcher:
        self._init_handles()
        return _Launcher(judge, self, vars(self).get("_run") or vars(self)["run"])

    compiled_kernel.run = property(get, lambda self, launcher: vars(self).update(run=launcher))


def _without_locations(module: Any) -> str:
    if hasattr(module, "str_nodebug"):
        return str(module.str_nodebug())
    return re.sub(r'(?m)^#loc.*\n| loc\((#\w+|unknown|"[^"]*":\d+:\d+)\)', "", module.str())


def _hook_stages(judge: Judge, backend: Any) -> None:
    add_stages = backend.add_stages

    def watched(stage: Callable[..., Any], is_first: bool, is_last: bool, options: Any, state: dict[str, str]) -> Any:
        def run(module: Any, metadata: dict[str, Any]) -> Any:
            if is_first:
                judge.first_irs[metadata["hash"]] = str(module.str())
                text = _without_locations(module)
                state["name"] = (re.findall(r'tt\.func public @"?([^"(]*)', text) or ["kernel"])[0]
                # As much of a crash reproducer's pipeline as `tridiff run` reads.
                counts = (f"num-{each}={getattr(options, f'num_{each}')}" for each in ("warps", "ctas", "stages"))
                pipeline = " ".join(["triton-combine", *counts])
                with judge.link() as link:
                    link.send(
                        {"status": "compiling", "name": state["name"]}, f"{text}\n{{-# {pipeline} #-}}\n".encode()
                    )
            is_done = True
            try:
                result = stage(module, metadata)
                is_done = is_last
                return result
            except Exception as error:
                # Running out of registers is a limit of the GPU, and those signals come from outside.
                if not re.search(
                    "[Rr]egister allocation failed|Insufficient registers|error code -(1|2|9|15)\\b", str(error)
                ):
                    judge.report("crashed", state.get("name", "kernel"), f"{type(error).__name__}: {error}"[:500])
                    vars(error)["tridiff_has_seen"] = True
                raise
            finally:
                if is_done:
                    with judge.link() as link:
                        link.send({"status": "compiled"})

        return run

    @functools.wraps(add_stages)
    def add_watched_stages(self: Any, stages: dict[str, Any], options: Any, *more: object) -> None:
        add_stages(self, stages, options, *more)
        names, state = list(stages), dict[str, str]()
        for name in names if judge.is_on else ():
            stages[name] = watched(stages[name], name == names[0], name == names[-1], options, state)

    backend.add_stages = add_watched_stages


def _hook_jit(judge: Judge, jit_function: Any) -> None:
    run = jit_function.run

    @functools.wraps(run)
    def watched_run(self: Any, *args: object, grid: Any, warmup: bool, **kwargs: object) -> Any:
        if os.environ.get("TRITON_INTERPRET") == "1":
            from tridiff_interpreter import interpret  # noqa: PLC0415

            judge.context.interpret = functools.partial(interpret, self, grid, args, kwargs)
        try:
            return run(self, *args, grid=grid, warmup=warmup, **kwargs)
        except Exception as error:
            # An autotuner and a test deal with their errors, but a script may hide them. A gate compares them all.
            is_handled = judge.context.is_timed or "PYTEST_CURRENT_TEST" in os.environ
            is_expected = warmup or (judge.context.is_trial if "TRIDIFF_COMPARES" in os.environ else is_handled)
            if judge.is_on and not is_expected and not hasattr(error, "tridiff_has_seen"):
                name = type(error).__name__
                last_line = "".join(traceback.format_exception_only(error)).strip().rpartition("\n")[2]
                judge.report(
                    "raised",
                    self.__name__,
                    f"The launch raised {name}: {last_line.removeprefix(name + ': ')[:300]}",
                )
            raise
        finally:
            judge.context.interpret = None

    jit_function.run = watched_run


def _hook_timing(judge: Judge, autotuner: Any, testing: Any) -> None:
    run, bench = autotuner.run, autotuner._bench

    @functools.wraps(run)
    def watched_run(*args: object, **kwargs: object) -> Any:
        try:
            return run(*args, **kwargs)
        finally:
            judge.context.tuning = ""

    @functools.wraps(bench)
    def watched_bench(*args: object, **kwargs: object) -> Any:
        judge.context.tuning = judge.context.tuning or uuid.uuid4().hex
        with judge.timing(is_trial=True):
            return bench(*args, **kwargs)

    def watched(do_bench: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(do_bench)
        def timed(fn: Callable[[], object], *args: object, **kwargs: Any) -> Any:
            with judge.timing():
                fn()
                if not judge.arch:
                    judge.context.timed = {}
                    return do_bench(fn, *args, **kwargs)
            # Nothing can be timed in the simulator, so an autotuner takes the first configuration that compiles.
            quantiles = kwargs.get("quantiles") or ()
            return (
                [1.0] * len(quantiles) if len(quantiles) > 1 else [1.0] if kwargs.get("return_mode") == "all" else 1.0
            )

        return timed

    autotuner.run, autotuner._bench = watched_run, watched_bench
    testing.do_bench, testing.do_bench_cudagraph = watched(testing.do_bench), watched(testing.do_bench_cudagraph)
    if judge.arch:
        # Or later runs on a GPU would find those times in Triton's cache.
        autotuner.check_disk_cache = lambda _self, _key, _configs, benchmark: benchmark()


def _hook_inductor(judge: Judge, heuristics: Any) -> None:
    """Inductor times each configuration's launcher in a loop of its own."""
    bench = heuristics.CachingAutotuner.bench

    @functools.wraps(bench)
    def watched_bench(*args: object, **kwargs: object) -> Any:
        with judge.timing(is_trial=True):
            judge.context.timed = {}
            return bench(*args, **kwargs)

    heuristics.CachingAutotuner.bench = watched_bench


def _hide_interpret_variable(jit: Any) -> None:
    """For a Triton without knobs, whose decorator reads the environment itself."""

    def getenv(name: str, default: str | None = None) -> str | None:
        return default if name == "TRITON_INTERPRET" else os.getenv(name, default)

    if not hasattr(jit, "knobs"):
        jit.os = types.SimpleNamespace(**vars(os) | {"getenv": getenv})


def _hook_triton(judge: Judge, triton: Any) -> None:
    _hook_launches(judge, triton.compiler.CompiledKernel)
    _hook_jit(judge, triton.runtime.JITFunction)
    _hook_timing(judge, triton.runtime.Autotuner, triton.testing)
    if "nvidia" in triton.backends.backends:
        _hook_stages(judge, triton.backends.backends["nvidia"].compiler)
    if not hasattr(sys.modules["triton.backends.compiler"], "Language"):
        os.environ["TRITON_ALWAYS_COMPILE"] = "1"  # this Triton's cache lacks what the front end made
    if judge.arch:
        from tridiff_driver import install_driver  # noqa: PLC0415

        install_driver(judge.arch)


def install(setting: str) -> Judge:
    """The setting is the name of tridiff's socket, and the architecture to simulate if there is one."""
    name, _, arch = setting.partition(" ")
    judge = Judge(name, arch)
    hooks: dict[str, Callable[[Any], None]] = {
        # A kernel is compiled even under TRITON_INTERPRET, and then interpreted too.
        "triton.knobs": lambda knobs: vars(knobs.runtime).update(interpret=False),
        "triton.runtime.jit": _hide_interpret_variable,
        "triton": functools.partial(_hook_triton, judge),
        "torch": functools.partial(tridiff_torch.install, judge),
        "torch._inductor.runtime.triton_heuristics": functools.partial(_hook_inductor, judge),
    }
    on_import(hooks)
    return judge
