"""Fixtures for the tests that plant failures in the real Triton, and watch what the commands make of them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# trial.py is also a script, so it and these tests import their neighbours by plain names.
sys.path.insert(0, str(Path(__file__).parent))

from planting import PlantedToolchain, write_cases, xor_case

TRIDIFF = Path(sys.executable).with_name("tridiff")
RELEASED = Path(__file__).parents[2] / "corpus/released/0.1.0"


class Commands:
    """Small versions of the commands, in one folder. They write to `out`, and take their cases from `cases`."""

    def __init__(self, folder):
        self.folder = folder

    def toolchain(self, *plants, name="planted"):
        return PlantedToolchain(self.folder / name, *plants)

    def line(self, command, *more, python=sys.executable, cases="cases", backends=("interpreter",), **options):
        """`python` is the toolchain, or a gate's candidate. A keyword is an option, which None leaves out."""
        defaults = {
            "fuzz": {"toolchain": python, "from": cases, "cases": 3, "seed": 1, "input_sets": 1},
            "run": {"toolchain": python},
            "sweep": {"toolchain": python, "op": "xor", "type": "int8"},
            "gate": {"baseline": sys.executable, "candidate": python, "suite": "none", "min_cases": 1},
        }[command]
        if "count" in options:
            options["cases"] = options.pop("count")
        words = [TRIDIFF, command, *([cases] if command in ("run", "gate") and cases else []), *more]
        for name, value in (defaults | {"known": "none", "jobs": 1, "out": "out"} | options).items():
            words += [] if value is None else [f"--{name.replace('_', '-')}", value]
        return [str(word) for word in words + [word for name in backends for word in ("--backend", name)]]

    def run(self, words, status):
        """`status` is the one that the command must end with, or a tuple of those that it may."""
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, errors="replace", timeout=900)
        assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr + done.stdout
        return done

    def __call__(self, command, *more, status, **options):
        """The command's JSON, or None if it printed none."""
        output = self.run(self.line(command, *more, "--json", **options), status).stdout
        return json.loads(output) if output else None

    def report(self, folder="out", *, status):
        return json.loads(self.run([TRIDIFF, "report", folder, "--check", "--json"], status).stdout)

    def merge(self, *folders, out, status):
        return json.loads(self.run([TRIDIFF, "merge", *folders, "--out", out, "--jobs", "1", "--json"], status).stdout)

    def capture(self, kernel, arguments, out="captured", script="train.py"):
        """Saves one launch of `kernel`, the source of a Triton function."""
        name = kernel.split()[1].partition("(")[0]
        imports_and_tensor = (RELEASED / "train.txt").read_text().partition("@triton.jit")[0]
        (self.folder / script).parent.mkdir(exist_ok=True)
        (self.folder / script).write_text(f"{imports_and_tensor}@triton.jit\n{kernel}\n{name}[(1,)]({arguments})\n")
        self.run(["env", "TRITON_INTERPRET=1", TRIDIFF, "capture", script, "--out", out], 0)
        return self.folder / out

    def released(self, name):
        """A copy of a file or folder that version 0.1.0 stored."""
        if (RELEASED / name).is_file():
            shutil.copy(RELEASED / name, self.folder)
        elif (RELEASED / name).is_dir():
            shutil.copytree(RELEASED / name, self.folder / name)
        else:
            subprocess.run(["tar", "-xzf", RELEASED / f"{name}.tar.gz"], cwd=self.folder, check=True)
        return self.folder / name


@pytest.fixture
def commands(tmp_path):
    """In the test's own folder. Of the three kernels in `cases`, the first has planting.MARK."""
    write_cases(tmp_path / "cases", xor_case(), xor_case(6), xor_case(7))
    return Commands(tmp_path)


@pytest.fixture(scope="module")
def module_commands(tmp_path_factory):
    """For what a module's tests share."""
    return Commands(tmp_path_factory.mktemp("module"))
