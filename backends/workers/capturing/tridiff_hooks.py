"""Shows each launch of a Triton kernel to tridiff_launch, before it happens."""

import functools
import inspect
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tridiff_imports import on_import

_in_jit = threading.local()


def _save(kernel: Any, describe: Callable[[], dict[str, Any]]) -> list[Path]:
    import tridiff_launch  # noqa: PLC0415 (most Pythons that get here never launch)

    return tridiff_launch.save(kernel, describe)


def _with_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """Sets each option that a case stores as this Triton would in this environment. Releases differ in defaults."""
    from tridiff_launch import OPTIONS  # noqa: PLC0415
    from triton.backends import backends  # noqa: PLC0415
    from triton.backends.compiler import GPUTarget  # noqa: PLC0415

    # There may be no device to ask, and these defaults are the same for every architecture.
    if "ascend" in backends:
        compiler = backends["ascend"].compiler(GPUTarget("npu", "Ascend910B4", 0))
    else:
        compiler = backends["nvidia"].compiler(GPUTarget("cuda", 90, 32))
    given = {name: options[name] for name in OPTIONS if options.get(name) is not None}
    parsed = vars(compiler.parse_options(given))
    return options | {name: parsed[name] for name in OPTIONS if name in parsed}


def _by_jit(kernel: Any, grid: Any, args: tuple[object, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The launch of kernel[grid](*args, **kwargs)."""
    bound = kernel.signature.bind(*args, **{name: kwargs[name] for name in kernel.arg_names if name in kwargs})
    bound.apply_defaults()
    options = {name: value for name, value in kwargs.items() if name not in bound.arguments}
    options |= {name: kwargs[name] for name in ("num_warps", "num_stages") if name in kwargs}
    options["debug"] = (
        bool(options.get("debug", getattr(kernel, "debug", False))) or os.environ.get("TRITON_DEBUG") == "1"
    )
    return {
        "grid": grid(dict(bound.arguments)) if callable(grid) else grid,
        "values": bound.arguments,
        "types": {param.name: "constexpr" if param.is_constexpr else param.annotation_type for param in kernel.params},
        "unspecialized": {param.name for param in kernel.params if param.do_not_specialize},
        "unaligned": {param.name for param in kernel.params if param.do_not_specialize_on_alignment},
        "options": _with_defaults(options),
    }


def _by_source(source: Any, options: dict[str, object], args: tuple[Any, ...] | None) -> dict[str, Any]:
    """The launch of a kernel that is compiled apart from the JIT.

    `args` are its launcher's: the grid comes first, and the kernel's arguments last. Without them they are made up.
    """
    from tridiff_launch import OPTIONS, made_up  # noqa: PLC0415

    names = source.fn.arg_names
    by_position = isinstance(source.attrs, dict)
    if by_position:
        constants = {names[path[0]]: value for path, value in source.constants.items() if len(path) == 1}
        aligned = {names[path[0]] for path, attrs in source.attrs.items() if attrs}
    else:
        constants = {names[key] if isinstance(key, int) else key: value for key, value in source.constants.items()}
        aligned = {names[i] for i in source.attrs.divisibility_16}
    if args is None:
        values = {name: made_up(source.signature[name]) for name in names if name not in constants}
    else:
        passed = [name for name in names if by_position or name in source.signature]
        values = dict(zip(passed, args[len(args) - len(passed) :], strict=True))
    return {
        "grid": args[:3] if args else (1,),
        "values": {name: (values | constants)[name] for name in names},
        "types": {name: "constexpr" if name in constants else source.signature[name] for name in names},
        "unspecialized": set(names) - aligned,
        "unaligned": set(),
        "options": _with_defaults({name: value for name, value in options.items() if name in OPTIONS}),
        "made_up": args is None,
    }


def _hook_jit(module: Any) -> None:
    run = module.JITFunction.run

    @functools.wraps(run)
    def saving_run(self: Any, *args: object, grid: Any, warmup: bool, **kwargs: object) -> Any:
        if not warmup:
            _save(self, lambda: _by_jit(self, grid, args, kwargs))
        _in_jit.active = not warmup
        try:
            return run(self, *args, grid=grid, warmup=warmup, **kwargs)
        finally:
            _in_jit.active = False

    module.JITFunction.run = saving_run


def _hook_interpreter(module: Any) -> None:
    from tridiff_source import as_jit  # noqa: PLC0415

    init = module.InterpretedFunction.__init__

    # In some releases `run` is the object's own, and kernel[grid] goes past it.
    def saving_init(self: Any, fn: Callable[..., object], **settings: object) -> None:
        init(self, fn, **settings)
        run = self.run

        def saving_run(*args: object, grid: Any, warmup: bool = False, **kwargs: object) -> Any:
            if not warmup:
                _save(self, lambda: _by_jit(as_jit(self), grid, args, kwargs))
            # Triton 3.2 would fail on some of its own autotuner's options.
            own = {name: kwargs[name] for name in self.arg_names if name in kwargs}
            return run(*args, grid=grid, warmup=warmup, **own)

        self.run = saving_run

    module.InterpretedFunction.__init__ = saving_init
    module.InterpretedFunction.__getitem__ = lambda self, grid: functools.partial(self.run, grid=grid)


class _Launcher:
    """Stands in for a compiled kernel's, which torch.compile and others call without the JIT."""

    def __init__(self, compiled: Any, launcher: Any) -> None:
        self._compiled = compiled
        self._launcher = launcher

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_launcher"), name)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        if not getattr(_in_jit, "active", False) and hasattr(self._compiled.src, "fn"):
            _save(
                self._compiled.src.fn, lambda: _by_source(self._compiled.src, self._compiled.metadata._asdict(), args)
            )
        return self._launcher(*args, **kwargs)


def _hook_compiler(module: Any) -> None:
    load = module.CompiledKernel._init_handles

    def saving_load(self: Any) -> None:
        load(self)
        for name in vars(self).keys() & {"run", "_run"}:
            if not isinstance(vars(self)[name], _Launcher):
                vars(self)[name] = _Launcher(self, vars(self)[name])

    compile_source = module.compile

    # There is no launch yet. A case with made-up arguments stays only if the compiler fails.
    @functools.wraps(compile_source)
    def saving_compile(src: Any, target: object = None, options: Any = None, *args: object, **kwargs: object) -> Any:
        apart = not getattr(_in_jit, "active", False) and hasattr(src, "fn")
        files = _save(src.fn, lambda: _by_source(src, options or {}, None)) if apart else []
        compiled = compile_source(src, target, options, *args, **kwargs)
        for file in files:
            file.unlink(missing_ok=True)
        return compiled

    module.CompiledKernel._init_handles = saving_load
    module.compile = saving_compile


def _hook_autotuner(module: Any) -> None:
    """Timing needs a GPU, so in the interpreter each configuration runs once, and the first wins."""
    init = module.Autotuner.__init__

    def once(call: Callable[[], object], **_settings: object) -> list[float]:
        call()
        return [1.0, 1.0, 1.0]

    @functools.wraps(init)
    def untimed_init(*args: object, **kwargs: object) -> None:
        bound = inspect.signature(init).bind(*args, **kwargs)
        if os.environ.get("TRITON_INTERPRET") == "1":
            bound.arguments.update(do_bench=once, warmup=None, rep=None, use_cuda_graph=False)
        init(*bound.args, **bound.kwargs)

    module.Autotuner.__init__ = untimed_init


def install() -> None:
    hooks: dict[str, Callable[[Any], None]] = {
        "triton.runtime.jit": _hook_jit,
        "triton.runtime.interpreter": _hook_interpreter,
        "triton.runtime.autotuner": _hook_autotuner,
        "triton.compiler.compiler": _hook_compiler,
    }
    on_import(hooks)
