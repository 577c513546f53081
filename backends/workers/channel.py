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
from typing import Any

Header = dict[str, Any]

_SIZES = struct.Struct("<QQ")
_RETIRE_AT_GROWTH_KIB = 256 << 10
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


# Answers one request, and returns whether this process is fit for another.
Handler = Callable[[Channel, Header, bytearray], bool]


def limit_memory() -> None:
    """Make a runaway compiler fail by itself, before it takes the machine along."""
    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    if hard == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, hard))


def _peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _answer_until_unfit(channel: Channel, handle: Handler) -> None:
    first_peak = 0
    for _ in range(_RETIRE_AT_REQUESTS):
        request, payload = channel.receive()
        try:
            fit = handle(channel, request, payload)
        except Exception:
            channel.send("error", text=traceback.format_exc())
            return
        first_peak = first_peak or _peak_kib()
        if not fit or _peak_kib() > first_peak + _RETIRE_AT_GROWTH_KIB:
            return


def serve(handle: Handler, **greeting: object) -> None:
    """Answer requests in a forked child, and fork another when it retires or dies.

    Compilers abort often, and a fork costs far less than importing Triton again.
    """
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    channel = Channel()
    channel.send("ready", b"", **greeting)
    gc.freeze()  # or every child would walk, and so copy, all that was imported
    while True:
        child = os.fork()
        if child == 0:
            try:
                _answer_until_unfit(channel, handle)
            except (EOFError, ConnectionError):
                os.kill(os.getppid(), signal.SIGKILL)
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != 0:
            ending = f"signal {signal.Signals(-code).name}" if code < 0 else f"exit status {code}"
            channel.send("died", text=f"the process ended with {ending}")
