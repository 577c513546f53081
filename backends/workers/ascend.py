"""What triton-ascend needs around it: the tools that it runs, and what they say when they fail."""

import functools
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton

import adapter
import kernels
import stages
from channel import Channel, Header

# The programs that a compilation may run, besides those in Triton's package.
TOOLS = ("bishengir-compile", "bishengir-compile-a5", "bishengir-opt", "hivmc", "hivmc-a5", "bisheng")
_OUT_OF_ROOM = "overflow, requires"
_ONE_TRY = "--enable-tuning-mode"
_NOISE = re.compile(r"^.*(Cannot find hivmc|hivmc --version|detect hivmc version).*\n", re.MULTILINE)
_run = subprocess.run


class ToolFailed(Exception):
    """Its text is the tool's, and ends with the tool's name and how it ended."""


class NoHivmc(Exception):
    """CANN lacks the compiler's last stage, without which nothing can be launched."""


def report(channel: Channel, error: BaseException) -> None:
    """Answers a request whose compilation raised this. Running out of on-chip memory is a documented limit."""
    cause = error
    while earlier := cause.__cause__ or cause.__context__:
        cause = earlier
    text = str(cause) if isinstance(cause, ToolFailed) else "".join(traceback.format_exception(error))
    if isinstance(cause, AssertionError) and not cause.args:  # the fork has many, which would all look alike
        text = f"AssertionError: {traceback.extract_tb(cause.__traceback__)[-1].line}\n{text}"
    if isinstance(cause, NoHivmc):
        channel.send("unusable", text=str(cause))
    elif _OUT_OF_ROOM in text:
        channel.skip("resources", "on-chip memory")
    else:
        channel.fail(error, text)


@functools.cache
def find_tools() -> None:
    """Orders PATH as the fork looks for its tools: its own, if it has any, then CANN's, then those of ascendnpu-ir."""
    own = Path(triton.__path__[0], "backends", "ascend", "bishengir", "bin")
    folders = [str(own)] if (own / "bishengir-compile").exists() else []
    folders.append(os.environ.get("PATH", os.defpath))
    package = importlib.util.find_spec("ascendnpuir")
    if package and package.origin:
        folders.append(str(Path(package.origin).with_name("bin")))
    os.environ["PATH"] = os.pathsep.join(folders)


def bishengir_version() -> str:
    if not shutil.which("bishengir-compile"):
        return ""
    said = _run(["bishengir-compile", "--version"], capture_output=True, text=True, errors="replace").stdout
    return found[0] if (found := re.search(r"\d+\.\d+[\w.]*", said)) else "of an unknown version"


def cann_version() -> str:
    home = os.environ.get("ASCEND_HOME_PATH")
    if not home or not os.path.isdir(home):
        return ""
    for path in sorted(Path(home).glob("*-linux/ascend_*install.info")):
        if found := re.search(r"^version=(\S+)", path.read_text(errors="replace"), re.MULTILINE | re.IGNORECASE):
            return found[1]
    return "of an unknown version"


def options_for(chip: str) -> dict[str, bool]:
    """What the fork chooses by itself where it detects a 950, which 3.2.0 never does."""
    if not chip.startswith(("Ascend910_95", "Ascend950")):
        return {}
    return {
        "compile_on_910_95": True,
        "enable_select_analysis": True,
        "multibuffer": False,
        "enable_auto_bind_sub_block": False,
    }


def for_chip(request: Header, chip: str) -> Header:
    return {**request, "options": options_for(chip) | request["options"]}


def compile_for(chip: str) -> None:
    """Let the fork compile for this chip without one. For A2 and A3 it would ask the driver."""
    find_tools()
    adapter.compile_for("npu", chip)
    names = triton.backends.backends["ascend"].compiler.add_stages.__globals__
    names["NPUUtils"] = lambda: types.SimpleNamespace(get_arch=lambda: chip)
    watch_tools(launching=False)


@functools.cache
def _help(program: str) -> Any:
    return _run([program, "--help"], capture_output=True, text=True)


def _stopped_at_cann(done: Any, hivm: Path) -> bool:
    got_there = hivm.exists() or b"External hivmc run fails" in done.stderr
    return done.returncode > 0 and got_there and b"Cannot find hivmc" in done.stderr


def _failure(run: Callable[[list[str]], Any], command: list[str], done: Any, folder: str) -> ToolFailed:
    said, ending = done.stderr, f"exit status {done.returncode}"
    if done.returncode < 0:
        ending = f"signal {signal.Signals(-done.returncode).name}"
        # Asked for a reproducer, MLIR names the pass that was running.
        again = run([*command, f"--mlir-pass-pipeline-crash-reproducer={folder}/crash.mlir"])
        said += b"".join(line for line in again.stderr.splitlines(keepends=True) if b"Pipeline failed while" in line)
    text = _NOISE.sub("", said.decode(errors="replace"))
    return ToolFailed(f"{text}\nthe process ended with {ending}, in {Path(command[0]).name}")


def _run_tool(command: Any, *, launching: bool, **keywords: Any) -> Any:
    tool = Path(command[0]).name if isinstance(command, list) else ""
    if tool == "bishengir-compile" and command[1:] == ["--help"]:  # which the fork asks for twice a kernel
        return _help(command[0])
    if tool not in ("triton-adapter-opt", "bishengir-compile") or "-o" not in command:
        return _run(command, **keywords)
    print(f"running {tool}", file=sys.stderr, flush=True)  # for the log of a hang
    offered = _help(command[0]).stdout if tool == "bishengir-compile" else ""
    with tempfile.TemporaryDirectory() as folder:
        hivm = Path(folder, "module.hivm.opt.mlir")
        saving = [f"--save-temps={folder}"] if "--save-temps" in offered else []
        once = [_ONE_TRY] if _ONE_TRY in offered and not launching else []
        run = functools.partial(_run, capture_output=True, env=keywords.get("env"))
        done = run([*command, *saving, *once])
        if once and done.returncode > 0 and not _stopped_at_cann(done, hivm) and _OUT_OF_ROOM not in str(done.stderr):
            done = run([*command, *saving])  # only what users would meet is a finding
        if hivm.exists():
            shutil.copy(hivm, Path(os.environ["TRITON_CACHE_DIR"], "kernel.hivm"))
        if _stopped_at_cann(done, hivm) and launching:
            raise NoHivmc("bishengir-compile finds no hivmc, so it makes no code for the NPU; source CANN's set_env.sh")
        if _stopped_at_cann(done, hivm):
            # That is as far as it goes, and takes the place of the binary.
            for ending in (".o", "_reloc.o"):
                Path(command[command.index("-o") + 1] + ending).write_bytes(hivm.read_bytes() if hivm.exists() else b"")
        elif done.returncode != 0:
            raise _failure(run, command, done, folder)
        return done


def watch_tools(*, launching: bool) -> None:
    """From now on a tool's failure raises ToolFailed.

    Where nothing is launched, a compilation may end at HIVM IR for lack of CANN's hivmc, and a kernel that does not
    fit on the chip is not tried with other settings, which can take minutes.
    """
    os.environ["LLVM_DISABLE_SYMBOLIZATION"] = "1"  # the tools have no symbols, and looking for them takes long
    subprocess.run = functools.partial(_run_tool, launching=launching)


def to_linalg(request: Header, chip: str) -> str:
    return next(str(result) for name, result in stages.run(for_chip(request, chip)) if name == "ttadapter")


def warm_up(chip: str) -> None:
    """So that forked children start warm."""
    to_linalg(kernels.WARM_UP, chip)
    if program := shutil.which("bishengir-compile"):
        _help(program)
