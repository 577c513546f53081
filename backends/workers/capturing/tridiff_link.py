"""The script's end of the socket to `tridiff check`. harness/check/session.cc is the other."""

import contextlib
import ctypes
import json
import os
import socket
import struct
from collections.abc import Callable, Sequence
from typing import Any

from tridiff_replay import Replay

_SIZES = struct.Struct("<QQ")


class Refused(Exception):
    """The launcher has raised an error, and has started nothing."""


class Link:
    """Framed as support/channel.h describes. One thread at a time may use it."""

    def __init__(self, name: str) -> None:
        self.pid = os.getpid()
        self.kernels: set[str] = set()  # that the other end has been told of
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)
        self._socket.connect("\0" + name)
        self._stream = self._socket.makefile("rb")
        self._replay: Replay | None = None  # of the launch at hand

    def send(self, header: dict[str, Any], payload: bytes = b"") -> None:
        text = json.dumps(header, ensure_ascii=False).encode(errors="replace")
        self._socket.sendall(_SIZES.pack(len(text), len(payload)) + text + payload)

    def _receive(self) -> tuple[dict[str, Any], bytes]:
        sizes = self._stream.read(_SIZES.size)
        if not sizes:
            raise ConnectionError("tridiff has ended")
        header_size, payload_size = _SIZES.unpack(sizes)
        return json.loads(self._stream.read(header_size)), self._stream.read(payload_size)

    def ask(
        self, header: dict[str, Any], storages: Sequence[Any] = (), launch: Callable[[], str] = str
    ) -> dict[str, Any]:
        """Lends the storages until the answer comes. `launch` returns the error of the kernel's run, if any."""
        try:
            self.send(header)
            while (message := self._receive())[0]["status"] != "done":
                self._serve(*message, storages, launch)
        except BaseException:
            # As after Ctrl-C. The other end is in the middle of a launch, so a new link must be made.
            self._socket.shutdown(socket.SHUT_RDWR)
            self.pid = 0
            raise
        finally:
            if self._replay:
                self._replay.close()
                self._replay = None
        return message[0]

    def _serve(
        self, request: dict[str, Any], payload: bytes, storages: Sequence[Any], launch: Callable[[], str]
    ) -> None:
        if request["status"] == "launch":
            self._replay = Replay(storages) if request["keeps_inputs"] else None
            try:
                self.send({"is_refused": False}, launch().encode(errors="replace"))
            except Refused:
                self.send({"is_refused": True})
        elif self._replay and request["status"] in ("compare", "time"):
            self.send(*self._replay.serve(request))
        elif request["status"] == "write":
            ctypes.memmove(request["address"], payload, len(payload))
        else:
            data = b""
            with contextlib.suppress(RuntimeError):  # the GPU has faulted
                storage = next(each for each in storages if each.holds(request["address"]))
                data = storage.read(request["address"], request["size"])
            self.send({}, data)
