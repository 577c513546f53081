"""Toolchains by name, and `tridiff bisect`, over wheels and commits that patch the real Triton."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import triton

sys.path.insert(0, str(Path(__file__).parents[1] / "pipeline"))
from planting import xor_case

PATCH = "from triton._C.libtriton import ir\nir.builder.create_xor = ir.builder.create_and\n"


@pytest.fixture
def case(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps(xor_case()))
    return ["case.json", "--backend", "cuda-sim", "--jobs", "1"]


def write_wheel(folder, version, patch="", package="triton"):
    """Its package runs the real Triton's, and then the patch."""
    source = f"__path__[:] = {triton.__path__!r}\n__file__ = {triton.__file__!r}\n"
    source += f"exec(compile(open(__file__).read(), __file__, 'exec'))\n{patch}"
    folder.mkdir(exist_ok=True)
    path = folder / f"patched-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{package}/__init__.py", source)
        wheel.writestr(
            f"patched-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: patched\nVersion: {version}\n"
        )
        wheel.writestr(
            f"patched-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"patched-{version}.dist-info/RECORD", "")
    return path


def test_wheels_become_toolchains_in_the_cache_and_are_bisected(cli, case, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    wheels = [write_wheel(tmp_path / "wheels", *each) for each in (("1.9",), ("1.10", PATCH), ("1.11", PATCH))]
    done = cli("bisect", *case, "--wheels", "wheels", "--good", wheels[0], "--bad", wheels[2], "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["first_bad"] == wheels[1].name

    again = cli("run", *case, "--known", "none", "--toolchain", wheels[1])
    assert (again.returncode, "Installing" in again.stderr) == (1, False)
    cached = json.loads(cli("toolchains", "--json").stdout)["toolchains"]
    assert {each["requirement"] for each in cached} == set(map(str, wheels))
    assert "Removed 3 toolchains" in cli("toolchains", "--clear").stdout
    assert not any(Path(each["folder"]).exists() for each in cached)


def test_an_install_that_fails_or_has_no_triton_is_no_toolchain(cli, case, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    missing = cli("run", *case, "--toolchain", "triton==0.0.77")
    assert missing.returncode == 3
    assert "No matching distribution found for triton==0.0.77" in missing.stderr
    other = cli("run", *case, "--toolchain", write_wheel(tmp_path / "wheels", "1", package="other"))
    assert (other.returncode, "it has no package triton" in other.stderr) == (3, True)
    assert cli("run", *case, "--toolchain", "absent.whl").returncode == 2
    assert json.loads(cli("toolchains", "--json").stdout)["toolchains"] == []


class Repository:
    def __init__(self, folder):
        self.folder = folder
        (folder / "cmake").mkdir(parents=True)
        self.git("init", "-b", "main")

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", f"Change {' '.join(files)}")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def built(tmp_path):
    """The options for a toolchain that runs installed/sitecustomize.py, where a build puts its patch."""
    (tmp_path / "installed").mkdir()
    python = tmp_path / "python"
    python.write_text(
        f'#!/bin/sh\nPYTHONDONTWRITEBYTECODE=1 PYTHONPATH={tmp_path}/installed exec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)
    return ["--toolchain", python, "--repo", "triton", "--json"]


def test_commits_that_do_not_build_are_skipped_and_an_interruption_loses_nothing(cli, case, built, tmp_path):
    repository = Repository(tmp_path / "triton")
    good = repository.commit({"patch.py": "", "status": "0"})
    last_good = repository.commit({})
    culprit = repository.commit({"patch.py": PATCH})
    repository.commit({"status": "1"})
    repository.commit({})
    bad = repository.commit({"status": "0"})
    # The third build is interrupted.
    build = """echo >>../builds
[ $(wc -l <../builds) != 3 ] || { kill -INT $(cut -d' ' -f4 /proc/$PPID/stat); sleep 60; }
cp patch.py ../installed/sitecustomize.py; exit $(cat status)"""
    words = ["bisect", *case, *built, "--build", build, "--good", good, "--bad", "main"]
    stopped = cli(*words)
    assert (stopped.returncode, "interrupted" in stopped.stderr) == (3, True)
    assert repository.git("branch", "--show-current") == "main"

    done = cli(*words)
    assert (done.returncode, "Going on after 2 steps" in done.stderr) == (0, True)
    found = json.loads(done.stdout)
    assert (found["first_bad"], found["last_good"], found["subject"]) == (culprit, last_good, "Change patch.py")
    assert "skipped" in [step["result"] for step in found["steps"]]
    assert len((tmp_path / "builds").read_text()) == len(found["steps"]) + 1
    assert repository.git("rev-parse", "HEAD") == bad
    assert not list((tmp_path / "tridiff-out/bisect").iterdir())


SCRIPT = """
import triton
import triton.language as tl
from host_tensors import ints

@triton.jit
def flip(out):
    i = tl.arange(0, 32)
    tl.store(out + i, i ^ 5)

out = ints([0] * 32)
flip[(1,)](out)
assert out.array[0] == 5
"""


def test_a_script_is_bisected(cli, tmp_path, monkeypatch, host_tensors):
    monkeypatch.setenv("PYTHONPATH", host_tensors["PYTHONPATH"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "flip.py").write_text(SCRIPT)
    wheels = [write_wheel(tmp_path / "wheels", *each) for each in (("1",), ("2", PATCH), ("3", PATCH))]
    ends = ["--good", wheels[0], "--bad", wheels[2]]
    done = cli("bisect", "flip.py", "--arch", "sm_90", "--wheels", "wheels", *ends, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["first_bad"] == wheels[1].name


def test_a_fix_that_only_moves_llvm_is_followed_there(cli, case, built, tmp_path):
    llvm, repository = Repository(tmp_path / "llvm"), Repository(tmp_path / "triton")
    old, fix, new = llvm.commit({"patch.py": PATCH}), llvm.commit({"patch.py": ""}), llvm.commit({})
    bad, good = (repository.commit({"cmake/llvm-hash.txt": each + "\n"}) for each in (old, new))
    build = (
        "{ cat ../own-llvm || git -C ../llvm show $(cat cmake/llvm-hash.txt):patch.py; } >../installed/sitecustomize.py"
    )
    more = ["--llvm-repo", "llvm", "--llvm-build", "cp patch.py ../own-llvm"]
    done = cli("bisect", *case, *built, "--build", build, "--good", good, "--bad", bad, *more)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert (found["first_bad"], found["first_good"], found["llvm"]["first_good"]) == (None, good, fix)


def test_a_checkout_with_changes_is_left_alone_and_the_ends_are_tested(cli, case, built, tmp_path):
    repository = Repository(tmp_path / "triton")
    first, second = repository.commit({"work": "old"}), repository.commit({})
    words = ["bisect", *case, *built, "--build", "true", "--good", first, "--bad", second]
    (repository.folder / "work").write_text("new")
    refused = cli(*words)
    assert (refused.returncode, "uncommitted changes" in refused.stderr) == (2, True)
    assert (repository.folder / "work").read_text() == "new"
    repository.commit({})
    passing = cli(*words)
    assert (passing.returncode, f"{second} is named as bad, but passes" in passing.stderr) == (3, True)
