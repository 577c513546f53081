"""Makes a launch in Triton's interpreter, for a script that `tridiff check` runs with TRITON_INTERPRET=1."""

import ctypes
import os
import sys
import tempfile
from typing import Any


def _run(kernel: Any, grid: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
    from triton.runtime.interpreter import InterpretedFunction  # noqa: PLC0415

    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)  # its threads did not survive the fork
    jit_function: Any = type(kernel)
    jit_function.__call__ = lambda self, *values, **named: InterpretedFunction(self.fn)(*values, **named)
    own = {name: kwargs[name] for name in kernel.arg_names if name in kwargs}
    InterpretedFunction(kernel.fn).run(*args, grid=grid, warmup=False, **own)


def interpret(kernel: Any, grid: Any, args: tuple[object, ...], kwargs: dict[str, object], storages: list[Any]) -> str:
    """Returns its error, if it has one. It runs in a child, since the interpreter changes triton.language."""
    with tempfile.TemporaryFile(buffering=0) as results:
        sys.stdout.flush()
        child = os.fork()
        if child == 0:
            status = 1
            try:
                _run(kernel, grid, args, kwargs)
                results.writelines(each.read(each.start, each.size) for each in storages)
                status = 0
            except Exception as error:
                results.write(f"{type(error).__name__}: {error}"[:500].encode(errors="replace"))
            finally:
                sys.stdout.flush()
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        results.seek(0)
        if status != 0:
            return results.read(2000).decode(errors="replace") or f"the interpreter ended with status {status}"
        for each in storages:
            results.readinto((ctypes.c_char * each.size).from_address(each.start))
    return ""
