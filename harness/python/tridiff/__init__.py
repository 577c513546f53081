"""Load, generate, show and run tridiff's cases, and convert between Triton's number formats."""

from tridiff._native import (
    BadInput,
    CannotTest,
    Case,
    Failure,
    Result,
    Skip,
    __version__,
    convert,
    generate,
    load,
    run,
    show,
)

__all__ = [
    "BadInput",
    "CannotTest",
    "Case",
    "Failure",
    "Result",
    "Skip",
    "__version__",
    "convert",
    "generate",
    "load",
    "run",
    "show",
]
