"""What a command gives, and what a results folder holds."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tridiff._native import Case, load, results_json
from tridiff._process import StrPath


@dataclass(frozen=True)
class Finding:
    """One cause of failures. `json` has all its keys, as `--json` prints them."""

    id: str
    title: str
    kind: str
    backend: str
    status: str
    count: int
    dir: Path
    blame: str | None
    stage: str | None
    statements: int | None
    standing: str | None
    change: str | None
    json: dict[str, Any] = field(repr=False)

    def case(self) -> Case:
        """Its case, which is the reduced one after triage."""
        return load(self.dir)


@dataclass(frozen=True)
class Summary:
    """What ran and what it found. It is true if it passed. `json` has all that `--json` prints."""

    passed: bool
    cases: int
    executions: int
    seconds: float
    invalid: int
    exact_share: float
    seed: int
    device: str | None
    backends: list[str]
    findings: list[Finding]
    json: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed


def finding_of(data: dict[str, Any], folder: StrPath) -> Finding:
    # JSON cannot spell a path that is not UTF-8, so the caller's spelling is put back.
    place = Path(folder, *Path(data["dir"]).parts[len(Path(folder).parts) :])
    values = {key: data[key] for key in ("id", "title", "kind", "backend", "status", "count")}
    values |= {key: data.get(key) for key in ("blame", "stage", "statements", "standing", "change")}
    return Finding(**values, dir=place.absolute(), json=data)


def summary_of(data: dict[str, Any], folder: StrPath, passed: bool) -> Summary:
    keys = ("cases", "executions", "seconds", "invalid", "exact_share", "seed", "device", "backends")
    findings = [finding_of(finding, folder) for finding in data["findings"]]
    return Summary(passed=passed, **{key: data[key] for key in keys}, findings=findings, json=data)


def read_results(folder: StrPath) -> Summary:
    """The latest run's counts, and the findings of all runs with their history. It changes nothing in the folder."""
    data = json.loads(results_json(folder))
    return summary_of(data, folder, data["verdict"] == "pass")
