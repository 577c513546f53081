"""A worker's life, seen from the other end of its channel."""

import json
import socket
import struct
import subprocess
import sys
from pathlib import Path

WORKER = """
import os
os.dup2(0, 3)
from channel import serve
serve(lambda channel, request, payload: channel.send("done", process=os.getpid()) or True)
"""


def test_a_worker_is_replaced_after_500_requests_and_loses_none():
    ours, theirs = socket.socketpair()
    with theirs:
        worker = subprocess.Popen([sys.executable, "-B", "-c", WORKER], stdin=theirs, cwd=Path(__file__).parent)
    with worker, ours, ours.makefile("rb") as stream:

        def receive():
            size, _ = struct.unpack("<QQ", stream.read(16))
            return json.loads(stream.read(size))

        assert receive()["status"] == "ready"
        processes = []
        for number in range(1001):
            header = json.dumps({"id": number}).encode()
            ours.sendall(struct.pack("<QQ", len(header), 0) + header)
            answer = receive()
            assert answer["id"] == number
            processes.append(answer["process"])
    assert [processes.count(process) for process in dict.fromkeys(processes)] == [500, 500, 1]
