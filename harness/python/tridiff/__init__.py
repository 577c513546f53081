"""A differential fuzzer for Triton: its commands, its cases with NumPy arrays, and its results."""

from tridiff._checking import Launch, LaunchFailed, checking
from tridiff._commands import fuzz, gate, merge, reduce, report, sweep
from tridiff._native import (
    BadInput,
    CannotTest,
    Case,
    Failure,
    Result,
    Runner,
    Skip,
    __version__,
    convert,
    generate,
    load,
    run,
    show,
)
from tridiff._results import Finding, Summary, read_results

__all__ = [
    "BadInput",
    "CannotTest",
    "Case",
    "Failure",
    "Finding",
    "Launch",
    "LaunchFailed",
    "Result",
    "Runner",
    "Skip",
    "Summary",
    "__version__",
    "checking",
    "convert",
    "fuzz",
    "gate",
    "generate",
    "load",
    "merge",
    "read_results",
    "reduce",
    "report",
    "run",
    "show",
    "sweep",
]
