"""Worker: runs kernels in Triton's interpreter."""

import os

os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as its own library is imported

import mmap
import signal
import warnings
from typing import Any

import numpy as np

import adapter
import kernels
from channel import Channel, Header, serve
from machine import limit_memory


class OutOfTime(BaseException):
    """Not an Exception, which the interpreter would wrap."""


def out_of_time(*_args: object) -> None:
    raise OutOfTime


def root_cause(error: BaseException) -> BaseException:
    return root_cause(error.__cause__) if error.__cause__ else error


def launch(kernel: Any, request: Header, scalars: list[int], image: memoryview) -> bytes:
    # A mapping of its own is aligned, and keeps stray writes away from Python's heap.
    memory = np.frombuffer(mmap.mmap(-1, len(image)), np.uint8)
    memory[:] = image
    arguments = kernels.arguments(request, scalars, lambda dtype, at: kernels.Pointer(dtype, memory.ctypes.data + at))
    signal.setitimer(signal.ITIMER_PROF, request["processor_seconds"])
    try:
        kernel[tuple(request["grid"])](*arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return memory.tobytes()


def handle(channel: Channel, request: Header, payload: bytearray) -> bool:
    if op := adapter.missing_op_in(request["source"]):
        channel.skip("missing_op", op)
        return True
    adapter.set_interpreter_checks(request["options"]["debug"], request["options"]["sanitize_overflow"])
    with kernels.loaded(request) as kernel:
        try:
            for scalars, image in kernels.input_sets(request, payload):
                channel.send("ran", launch(kernel, request, scalars, image))
        except OutOfTime:
            channel.skip("time")
            return False
        except Exception as error:
            cause = root_cause(error)
            if op := adapter.refused_op(cause):
                channel.skip("missing_op", op)
            elif adapter.is_interpreter_trap(cause):
                channel.send("trapped", text=f"Assertion `{cause}` failed")
            else:
                raise
    return True


if __name__ == "__main__":
    limit_memory()
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    signal.signal(signal.SIGPROF, out_of_time)
    adapter.set_interpreter_checks(debug=False, sanitize_overflow=False)
    adapter.specialize_without_torch()
    serve(handle)
