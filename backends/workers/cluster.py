"""Carries a campaign's orders to the workers of a Dask cluster, where `tridiff serve` answers them.

Run as: cluster.py SCHEDULER required|preferred|unused TRIDIFF, where the second says whether orders need a GPU.
What runs on the workers travels there by value, so it uses nothing of the other scripts.
"""

import concurrent.futures
import contextlib
import itertools
import logging
import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
import time
import uuid
from typing import Any

from channel import Channel

# A worker's orders share its GPUs, so each claims only a little. This much adds up without rounding.
GPU_SHARE = {"GPU": 2**-10}
SECONDS_WITHOUT_WORKERS = 600
MOST_LOSSES = 4


class Server:
    """One `tridiff serve`, which takes the orders of all of a Dask worker's threads."""

    def __init__(self, hint: str, jobs: int) -> None:
        places = (hint, os.path.join(os.path.dirname(sys.executable), "tridiff"), "tridiff")
        program = next(filter(None, map(shutil.which, places)), None)
        if program is None:
            raise RuntimeError(f"tridiff is not installed on the worker at {socket.gethostname()}")
        self._socket, theirs = socket.socketpair()
        with theirs:
            command = [program, "serve", "--config", "none", "--jobs", str(jobs)]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._sending = threading.Lock()
        self._due: dict[bytes, concurrent.futures.Future[bytes | None]] = {}
        self.is_alive = True
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError, struct.error), self._socket.makefile("rb") as stream:
            while True:
                name_size, size = struct.unpack("<QQ", stream.read(16))
                name, answer = stream.read(name_size), stream.read(size)
                if len(answer) != size:
                    break
                self._due.pop(name).set_result(answer)
        with self._lock:
            self.is_alive = False
        for lost in self._due.values():
            lost.set_result(None)
        self._process.wait()
        self._socket.close()

    def ask(self, order: bytes) -> bytes | None:
        """None if the process is lost."""
        answer: concurrent.futures.Future[bytes | None] = concurrent.futures.Future()
        with self._lock:
            if not self.is_alive:
                return None
            name = b"%d" % next(self._numbers)
            self._due[name] = answer
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(struct.pack("<QQ", len(name), len(order)) + name + order)
        return answer.result()

    def stop(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._socket.shutdown(socket.SHUT_WR)
            self._process.wait(5)


def carry_out(run: str, hint: str, order: bytes) -> bytes | None:
    """The task, on a worker."""
    worker = sys.modules["distributed"].get_worker()
    servers = vars(worker).setdefault("tridiff_servers", {})
    with vars(worker).setdefault("tridiff_lock", threading.Lock()):
        if run not in servers or not servers[run].is_alive:
            servers[run] = Server(hint, worker.state.nthreads)
        server: Server = servers[run]
    return server.ask(order)


def stop_server(run: str, dask_worker: object) -> None:
    if server := vars(dask_worker).get("tridiff_servers", {}).pop(run, None):
        server.stop()


class Bridge:
    def __init__(self, channel: Channel, address: str, gpu: str, program: str) -> None:
        self._channel = channel
        self._address = address
        self._gpu = gpu
        self._program = program
        self._run = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._resources: dict[str, float] | None = None
        self._futures: set[Any] = set()
        self._client: Any = None
        self._is_ready = threading.Event()
        self._is_closing = False

    def _send(self, payload: bytes = b"", **fields: object) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._channel.send("news", payload, **fields)

    def _count_threads(self) -> int:
        """Of the workers that can take orders. The first to be seen decide whether orders ask for a GPU."""
        workers = self._client.sync(self._client.scheduler.identity, callback_timeout=120)["workers"].values()
        with_gpu = [worker for worker in workers if worker["resources"].get("GPU")]
        if workers and not self._is_ready.is_set():
            if self._gpu == "required" and not with_gpu:
                raise RuntimeError("no worker has a GPU; start those that do with --resources GPU=1")
            self._resources = GPU_SHARE if with_gpu and self._gpu != "unused" else None
            self._is_ready.set()
        return sum(worker["nthreads"] for worker in (with_gpu if self._resources else workers))

    def watch(self) -> None:
        try:
            import distributed  # noqa: PLC0415

            self._client = distributed.Client(self._address, set_as_default=False)
            last_seen = time.monotonic()
            while time.monotonic() < last_seen + SECONDS_WITHOUT_WORKERS:
                if threads := self._count_threads():
                    last_seen = time.monotonic()
                    self._send(threads=threads)
                time.sleep(1)
            raise RuntimeError(f"it has had no worker for {SECONDS_WITHOUT_WORKERS // 60} minutes")
        except ImportError as error:
            self._send(text=f"--scheduler needs Dask in {sys.executable} ({error}); install 'tridiff[dask]'")
        except Exception as error:
            self._fail(error)
        self._is_closing = True
        self._is_ready.set()

    def _fail(self, error: BaseException) -> None:
        self._send(text=f"cannot use the Dask cluster at {self._address}: {str(error) or type(error).__name__}")

    def submit(self, call: int, order: bytes, losses: int = 0) -> None:
        self._is_ready.wait()
        if self._is_closing:
            return
        key = f"tridiff-{uuid.uuid4().hex}"
        future = self._client.submit(carry_out, self._run, self._program, order, key=key, resources=self._resources)
        self._futures.add(future)
        future.add_done_callback(lambda _: self._deliver(future, call, order, losses))

    def _deliver(self, future: Any, call: int, order: bytes, losses: int) -> None:
        """Dask runs a lost worker's tasks again, but gives up on those that were on several such workers."""
        try:
            answer = None
            with contextlib.suppress(sys.modules["distributed"].KilledWorker):
                answer = future.result()
            if answer is not None:
                self._send(answer, call=call)
            elif losses < MOST_LOSSES:
                self.submit(call, order, losses + 1)
            else:
                raise RuntimeError(f"one step was lost {losses + 1} times; see the workers' logs")
        except (Exception, concurrent.futures.CancelledError) as error:
            self._fail(error)
        self._futures.discard(future)

    def close(self) -> None:
        self._is_closing = True
        if self._client is not None and self._client.status == "running":
            self._client.cancel(list(self._futures))
            self._client.run(stop_server, self._run, on_error="ignore")
            self._client.close()


def main() -> None:
    logging.disable(logging.WARNING)
    channel = Channel()
    bridge = Bridge(channel, *sys.argv[1:])
    threading.Thread(target=bridge.watch, daemon=True).start()
    submitter = concurrent.futures.ThreadPoolExecutor(1)  # so that the campaign's end is heard meanwhile
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            header, order = channel.receive()
            submitter.submit(bridge.submit, header["id"], bytes(order))
    try:
        bridge.close()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
