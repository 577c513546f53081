"""Fixtures for the tests of whole campaigns."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

TRIDIFF = Path(sys.executable).with_name("tridiff")
# TRIDIFF_NIGHT_CASES=400 and TRIDIFF_NIGHT_SEED make these tests a longer check.
CASES = int(os.environ.get("TRIDIFF_NIGHT_CASES", "24"))
SEED = os.environ.get("TRIDIFF_NIGHT_SEED", "11")
FUZZ = ["fuzz", "--backend", "interpreter", "--known", "none", "--input-sets", "1", "--seed", SEED, "--cases", CASES]


class Night:
    """Runs one campaign in various ways, in a folder with a temporary folder of its own."""

    cases = CASES

    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.environment = dict(os.environ, TMPDIR=str(self.scratch))

    def start(self, *arguments, before=(), **options):
        command = [*before, TRIDIFF, *map(str, arguments), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes, **options)

    def start_fuzz(self, *arguments, **options):
        return self.start(*FUZZ, *arguments, **options)

    def finish(self, process, statuses=(0, 1)):
        try:
            output, self.errors = process.communicate(timeout=600 + 10 * CASES)
        finally:
            process.kill()
        assert process.returncode in statuses, self.errors
        return json.loads(output) if output else None

    def fuzz(self, *arguments):
        return self.finish(self.start_fuzz(*arguments))

    def essence(self, summary):
        """All that must not depend on how the campaign ran, with each finding's reduced case."""
        findings = {
            f["id"]: (f["title"], f["count"], f.get("blame"), (self.folder / f["dir"] / "case.json").read_text())
            for f in summary["findings"]
        }
        return {key: summary[key] for key in ("cases", "executions", "exact_share", "skips")} | findings

    def processes(self):
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"TMPDIR={self.scratch}".encode() in environment.read_bytes():
                    found.append(int(environment.parent.name))
        return found

    def wait_for(self, condition):
        deadline = time.monotonic() + 300
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    def assert_tidy(self, out, summary):
        assert self.processes() == []
        assert list(self.scratch.iterdir()) == []
        assert set((self.folder / out / "findings").iterdir()) == {self.folder / f["dir"] for f in summary["findings"]}
        assert [path for path in (self.folder / out).rglob("*") if path.name.endswith((".part", "-journal"))] == []


@pytest.fixture
def night(tmp_path):
    return Night(tmp_path)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    night = Night(tmp_path_factory.mktemp("undisturbed"))
    summary = night.fuzz("--jobs", 1)
    assert summary["cases"] == CASES
    assert len(summary["findings"]) >= 2
    return night.essence(summary)
