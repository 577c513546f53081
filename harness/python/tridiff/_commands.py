"""The executable's commands as functions. A keyword argument is the long option of that name."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from tridiff._native import Case
from tridiff._process import Progress, StrPath, call
from tridiff._results import Summary, summary_of

Duration: TypeAlias = float | str | timedelta
Known: TypeAlias = StrPath | Sequence[StrPath]


def summarize(
    command: str, out: StrPath, options: Mapping[str, object], progress: Progress | None, paths: Sequence[StrPath] = ()
) -> Summary:
    data, passed = call(command, {"out": out, **options}, paths, progress)
    return summary_of(data, out, passed)


def testbed_options(
    toolchain: StrPath | None, backends: Sequence[str] | None, known: Known | None
) -> dict[str, object]:
    return {"toolchain": sys.executable if toolchain is None else toolchain, "backends": backends, "known": known}


@contextmanager
def files_for(cases: Sequence[Case | StrPath]) -> Iterator[list[StrPath]]:
    """The paths as they are, and a file for each case that is not a path."""
    with tempfile.TemporaryDirectory(prefix="tridiff-") as folder:
        paths: list[StrPath] = []
        for index, case in enumerate(cases):
            if isinstance(case, Case):
                paths.append(Path(folder, f"case-{index}.json"))
                case.save(paths[-1])
            else:
                paths.append(case)
        yield paths


def fuzz(
    *,
    time: Duration | None = None,
    cases: int | None = None,
    seed: int | None = None,
    profile: str | None = None,
    guided: bool = False,
    corpus: StrPath | None = None,
    out: StrPath = "tridiff-out",
    toolchain: StrPath | None = None,
    backends: Sequence[str] | None = None,
    known: Known | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Summary:
    """Run a campaign, or continue the one in `out`."""
    options |= {"time": time, "cases": cases, "seed": seed, "profile": profile, "guided": guided, "corpus": corpus}
    return summarize("fuzz", out, options | testbed_options(toolchain, backends, known), progress)


def sweep(
    *,
    ops: Sequence[str] | None = None,
    types: Sequence[str] | None = None,
    out: StrPath = "tridiff-out",
    toolchain: StrPath | None = None,
    backends: Sequence[str] | None = None,
    known: Known | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Summary:
    """Test single ops and conversions over whole input ranges. The table is in `json["rows"]`."""
    return summarize(
        "sweep", out, options | {"ops": ops, "types": types} | testbed_options(toolchain, backends, known), progress
    )


def reduce(
    case: Case | StrPath,
    out: StrPath,
    *,
    time: Duration | None = None,
    toolchain: StrPath | None = None,
    backends: Sequence[str] | None = None,
    known: Known | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Summary:
    """Minimize and blame a failing case, into the new folder `out`. The summary has one finding."""
    with files_for([case]) as paths:
        return summarize(
            "reduce", out, options | {"time": time} | testbed_options(toolchain, backends, known), progress, paths
        )


def gate(
    baseline: StrPath | None = None,
    candidate: StrPath | None = None,
    own: Case | StrPath | Sequence[Case | StrPath] = (),
    *,
    run: StrPath | Sequence[StrPath] = (),
    suites: Sequence[str] | None = None,
    time: Duration | None = None,
    cases: int | None = None,
    seed: int | None = None,
    baseline_env: Mapping[str, str] | None = None,
    candidate_env: Mapping[str, str] | None = None,
    out: StrPath = "tridiff-out/gate",
    backends: Sequence[str] | None = None,
    known: Known | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Summary:
    """Decide whether the candidate Python's Triton is worse than the baseline's.

    `own` are more cases to try, or scripts. `run` is a script and its arguments, or "-m", a module and its arguments.
    """
    options |= {"baseline": baseline, "candidate": candidate, "baseline_env": baseline_env}
    options |= {"candidate_env": candidate_env, "suites": suites, "time": time, "cases": cases, "seed": seed}
    with files_for([own] if isinstance(own, Case | str | PathLike) else own) as paths:
        options |= {"out": out, "backends": backends, "known": known}
        data, passed = call(
            "gate",
            options,
            paths,
            progress,
            [str(word) for word in ([run] if isinstance(run, str | PathLike) else run)],
        )
        return summary_of(data, out, passed)


def merge(
    *folders: StrPath,
    out: StrPath,
    toolchain: StrPath | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Summary:
    """Join results folders, such as those of shards, into `out`."""
    return summarize("merge", out, options | testbed_options(toolchain, None, None), progress, folders)


def report(folder: StrPath) -> Path:
    """Write the folder's report, and return the path of its first page."""
    call("report", {}, [folder])
    return Path(folder, "report", "index.html")
