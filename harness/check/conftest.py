"""`tridiff check` on the real Triton, in the simulator. As a script, a test file calls the function it is told."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


class Results(dict):
    def of(self, name):
        """The launches that followed case(name)."""
        assert self["script"] == "exit status 0", self["stderr"]
        found = [each for each in self["launches"] if each["test"] == name]
        assert found
        return found


@pytest.fixture(scope="session")
def check(tmp_path_factory, host_tensors):
    """Checks one function of a test file. `status` is the one that tridiff must end with."""
    cache = tmp_path_factory.mktemp("cache")

    def run(function, *options, status, as_json=True, **variables):
        folder = tmp_path_factory.mktemp(function.__name__)
        command = [Path(sys.executable).with_name("tridiff"), "check", "--arch", "sm_90", "--known", "none", *options]
        command += ["--toolchain", sys.executable, *["--json"] * as_json]
        command += [function.__code__.co_filename, function.__name__]
        environment = os.environ | host_tensors | {"TRITON_CACHE_DIR": str(cache)} | variables
        del environment["PYTEST_CURRENT_TEST"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr + done.stdout
        return Results(json.loads(done.stdout), folder=folder, stderr=done.stderr) if as_json else done.stdout

    return run
