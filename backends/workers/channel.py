"""The worker's end of the socket to tridiff, and the loop that serves it."""

import gc
import json
import os
import resource
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from typing import Any, Literal

import machine

Header = dict[str, Any]

_SIZES = struct.Struct("<QQ")
_RETIRE_AT_GROWTH_BYTES = 256 << 20
# Triton keeps a little of every kernel, and gets slower for it.
_RETIRE_AT_REQUESTS = 500


class Channel:
    """Framed as support/channel.h describes."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=3)
        self._socket.set_inheritable(False)
        self._request: Header = {}

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        view = memoryview(data)
        while view:
            count = self._socket.recv_into(view)
            if count == 0:
                raise EOFError
            view = view[count:]
        return data

    def receive(self) -> tuple[Header, bytearray]:
        header_size, payload_size = _SIZES.unpack(self._read(_SIZES.size))
        header = json.loads(self._read(header_size))
        self._request = {"id": header["id"]}
        return header, self._read(payload_size)

    def send(self, status: str, payload: bytes = b"", **fields: object) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        header = json.dumps({"status": status, **self._request, **fields}, ensure_ascii=False).encode(errors="replace")
        self._socket.sendall(_SIZES.pack(len(header), len(payload)) + header + payload)

    def skip(self, reason: Literal["resources", "missing_op", "time", "free_memory"], subject: str = "") -> None:
        """Answers that the request is not run. backends/core/skip.h describes the reasons and their subjects."""
        self.send("skipped", reason=reason, subject=subject)

    def fail(self, error: BaseException, text: str = "") -> None:
        """Answers that the request raised this. The text is its traceback, unless one is given."""
        text = text or "".join(traceback.format_exception(error))
        self.send("error", text=text, had_memory=machine.had_memory(error=error))


# Answers one request, and returns whether this process is fit for another.
Handler = Callable[[Channel, Header, bytearray], bool]


def _answer_until_unfit(channel: Channel, handle: Handler) -> None:
    first_peak = 0
    for _ in range(_RETIRE_AT_REQUESTS):
        request, payload = channel.receive()
        try:
            fit = handle(channel, request, payload)
        except Exception as error:
            channel.fail(error)
            return
        first_peak = first_peak or machine.peak_bytes()
        if not fit or machine.peak_bytes() > first_peak + _RETIRE_AT_GROWTH_BYTES:
            return


def serve(handle: Handler, **greeting: object) -> None:
    """Answer requests in a forked child, and fork another when it retires or dies.

    Compilers abort often, and a fork costs far less than importing Triton again.
    """
    machine.watch_for_kills()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    channel = Channel()
    channel.send("ready", b"", **greeting)
    gc.freeze()  # or every child would walk, and so copy, all that was imported
    parent = os.getpid()  # if that dies first, getppid() names a process that is none of ours
    while True:
        child = os.fork()
        if child == 0:
            try:
                _answer_until_unfit(channel, handle)
            except (EOFError, ConnectionError):
                if os.getppid() == parent:
                    os.kill(parent, signal.SIGKILL)
            os._exit(0)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # its limits can be read until it is collected
        had_memory = machine.had_memory(child)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        machine.pass_on_outside_kill(code)
        if code != 0:
            ending = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"
            channel.send("died", text=f"the process ended with {ending}", had_memory=had_memory)
