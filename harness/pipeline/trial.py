"""Plants a random failure in a real toolchain, runs a command on it, and checks the exit status.

    python trial.py --tridiff PATH --python PATH --seeds 0:200 --jobs 16

A failure that happened must never end in status 0, and a kill from outside never in status 1. The script needs only the
standard library and the two planting files beside it. It exits with 1 if a trial breaks a rule.
"""

import argparse
import collections
import dataclasses
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from planting import MARK, Kind, Plant, PlantedToolchain, Stage, write_cases, xor_case

COMMANDS = ("fuzz", "run", "sweep", "gate")
KINDS: dict[Kind, int] = {"segfault": 4, "abort": 3, "exception": 4, "wrong": 6, "kill": 3, "kill-worker": 2}
RATES = (0.05, 0.1, 0.2, 0.5, 1.0)
# Shipped issues that Triton 3.6.0 has, whose kernels a trial may put beside its own.
KNOWN_ISSUES = {"interpreter": "interpreter-bf16-truncation", "compiler": "histogram-type"}
# Without a plant, `fuzz` finds nothing with these.
FUZZ_SEEDS = (1, 2, 3)
MOST_SECONDS = 1500


@dataclasses.dataclass(frozen=True)
class Trial:
    seed: int
    command: str
    backend: str
    plant: Plant
    known_issue: str | None

    @property
    def is_kill(self) -> bool:
        return self.plant.kind.startswith("kill")

    def __str__(self) -> str:
        beside = f", beside {self.known_issue}" if self.known_issue else ""
        return f"seed {self.seed}: {self.command} on {self.backend}, {self.plant.kind} at {self.plant.rate:.0%}{beside}"


@dataclasses.dataclass(frozen=True)
class Outcome:
    trial: Trial
    fired: int
    status: int
    report_status: int  # of `report --check`
    seconds: float
    output: str

    def broken_rule(self) -> str | None:
        # A known issue fails `run`, and is no failure in a report.
        run_meets_known_issue = self.trial.command == "run" and self.trial.known_issue is not None
        if self.fired == 0:
            allowed = {1} if run_meets_known_issue else {0}
        else:
            allowed = {0, 3} if self.trial.is_kill else {1, 3}
        if self.status not in allowed:
            return f"the status must be in {sorted(allowed)}"
        agreeing = {self.status}
        if run_meets_known_issue:
            agreeing = {1, 3} if self.fired else {0, 1}
        return None if self.report_status in agreeing else "report --check must agree"

    def __str__(self) -> str:
        rule = self.broken_rule()
        facts = f"fired {self.fired}, status {self.status}, report {self.report_status}, {self.seconds:.0f} s"
        return f"{self.trial}: {facts}: {f'BROKEN, {rule}' if rule else 'ok'}"


def trial_of(seed: int, compiler_backend: str = "cuda-compile") -> Trial:
    choices = random.Random(seed)
    command = COMMANDS[seed % len(COMMANDS)]
    (kind,) = choices.choices(list(KINDS), list(KINDS.values()))
    if seed % 25 == 24:  # a hang takes minutes
        kind = "hang"
    stages: tuple[Stage, ...] = ("compiler", "interpreter")
    stage = choices.choice(stages)
    if kind == "wrong" and compiler_backend == "cuda-compile":  # which runs nothing
        stage = "interpreter"
    # A known issue fails `run` whatever was killed, and a sweep's kernels have no room for one.
    has_known_issue = choices.random() < 0.3 and command != "sweep" and not kind.startswith("kill")
    plant = Plant(
        stage,
        kind,
        rate=choices.choice(RATES),
        seed=seed,
        # A trial makes few calls, so a low rate alone would seldom fire.
        calls=(choices.randint(1, 2),) if choices.random() < 0.9 else (),
        limit=2 if kind == "hang" else None,
        # Probes are spared, since they may fail: a known issue's own case, and a sweep's test of which types exist.
        only=MARK if has_known_issue else "^",
    )
    backend = compiler_backend if stage == "compiler" else "interpreter"
    return Trial(seed, command, backend, plant, KNOWN_ISSUES[stage] if has_known_issue else None)


def run_trial(trial: Trial, tridiff: Path, python: str, folder: Path) -> Outcome:
    toolchain = PlantedToolchain(folder / "planted", trial.plant, real_python=python)
    issue = tridiff.resolve().parents[1] / "share/tridiff/known" / trial.known_issue if trial.known_issue else None
    write_cases(folder / "cases", xor_case(beside=issue / "case.json" if issue else None), xor_case(6), xor_case(7))
    planted = str(toolchain.python)
    fuzz_seed = str(FUZZ_SEEDS[trial.seed % len(FUZZ_SEEDS)])
    arguments = {
        "fuzz": ["--toolchain", planted, "--from", "cases", "--cases", "4", "--seed", fuzz_seed, "--input-sets", "2"],
        "run": ["--toolchain", planted, "cases"],
        "sweep": ["--toolchain", planted, "--op", "xor", "--type", "int8", "--type", "int32"],
        "gate": ["--baseline", python, "--candidate", planted, "--suite", "none", "--min-cases", "1", "cases"],
    }[trial.command]
    arguments += ["--backend", trial.backend, "--known", str(issue or "none"), "--jobs", "1", "--out", "out"]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    output = []

    def status_of(*words: str) -> int:
        command = ["timeout", "--signal=KILL", str(MOST_SECONDS), str(tridiff), *words]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
        output.append(f"$ tridiff {shlex.join(words)}\n{done.stderr}{done.stdout}")
        return done.returncode

    start = time.monotonic()
    status = status_of(trial.command, *arguments)
    report_status = status_of("report", "out", "--check")
    return Outcome(trial, toolchain.fired, status, report_status, time.monotonic() - start, "".join(output))


def seed_range(text: str) -> range:
    """0:200 is the seeds from 0 to 199, and 7 is one seed."""
    first, _, end = text.partition(":")
    return range(int(first), int(end) if end else int(first) + 1)


def print_totals(outcomes: list[Outcome]) -> None:
    groups = {
        "a failure fired": [each for each in outcomes if each.fired and not each.trial.is_kill],
        "an outside kill fired": [each for each in outcomes if each.fired and each.trial.is_kill],
        "nothing fired": [each for each in outcomes if not each.fired],
    }
    for name, group in groups.items():
        statuses = sorted(collections.Counter(each.status for each in group).items())
        print(
            f"Trials in which {name}: {len(group)}"
            + "".join(f"; status {status}: {count}" for status, count in statuses)
        )
    backends = sorted(collections.Counter(each.trial.backend for each in outcomes).items())
    print("Backends: " + ", ".join(f"{name} {count}" for name, count in backends))
    broken = [each.trial.seed for each in outcomes if each.broken_rule()]
    print(f"{len(broken)} of {len(outcomes)} trials broke a rule" + (f": the seeds {broken}" if broken else "."))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tridiff", type=Path, required=True, help="the installed executable")
    parser.add_argument("--python", required=True, help="a Python with Triton 3.6.0")
    parser.add_argument("--seeds", type=seed_range, default="0:8", help="FIRST:END, or one seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many trials run at a time")
    parser.add_argument("--compiler-backend", choices=["cuda-compile", "cuda"], default="cuda-compile")
    parser.add_argument("--keep", type=Path, help="a folder for the files and output of each trial that breaks a rule")
    options = parser.parse_args()
    python = os.path.abspath(shutil.which(options.python) or options.python)

    def run_seed(seed: int) -> Outcome:
        with tempfile.TemporaryDirectory() as folder:
            trial = trial_of(seed, options.compiler_backend)
            outcome = run_trial(trial, options.tridiff.absolute(), python, Path(folder))
            if options.keep and outcome.broken_rule():
                Path(folder, "output.txt").write_text(outcome.output)
                shutil.copytree(folder, options.keep / str(seed), dirs_exist_ok=True)
        sys.stdout.write(f"{outcome}\n")
        sys.stdout.flush()
        return outcome

    with ThreadPoolExecutor(options.jobs) as threads:
        outcomes = list(threads.map(run_seed, options.seeds))
    print_totals(outcomes)
    return 1 if any(outcome.broken_rule() for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
