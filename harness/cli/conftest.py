"""A real browser for the tests of the report."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess

import pytest


class Browser:
    """One tab, driven by Chromium's DevTools protocol."""

    def __init__(self, channel):
        self.channel = channel
        self.unread = b""
        self.ids = itertools.count(1)
        self.session = {}
        tab = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **tab)
        self.send("Page.enable")

    def post(self, method, **params):
        number = next(self.ids)
        self.channel.sendall(json.dumps({"id": number, "method": method, "params": params, **self.session}).encode())
        self.channel.sendall(b"\0")
        return number

    def wait(self, key, value):
        while True:
            while b"\0" not in self.unread:
                more = self.channel.recv(1 << 20)
                assert more, "the browser has ended"
                self.unread += more
            text, _, self.unread = self.unread.partition(b"\0")
            message = json.loads(text)
            assert "error" not in message, message
            if message.get(key) == value:
                return message

    def send(self, method, **params):
        return self.wait("id", self.post(method, **params))["result"]

    def open(self, page, width=1280, scheme="light"):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.post("Page.navigate", url=page.as_uri())
        self.wait("method", "Page.loadEventFired")

    def ask(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"]["value"]

    def texts(self, selector):
        return self.ask(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)")


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if program is None:
        pytest.skip("neither chromium-headless-shell nor chromium is installed")
    # Its sandbox does not start as root. It resolves no name, so it can reach no other machine.
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options += ["--remote-debugging-pipe", f"--user-data-dir={tmp_path_factory.mktemp('browser')}"]
    ours, theirs = socket.socketpair()
    ours.settimeout(120)
    with theirs:
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&0', "sh", program, *options]
        process = subprocess.Popen(command, stdin=theirs, start_new_session=True)
    with ours, process:
        try:
            yield Browser(ours)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
