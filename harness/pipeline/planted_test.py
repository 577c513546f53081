"""Random planted failures under every command. TRIDIFF_PLANTED_SEEDS=0:200 runs more; trial.py says what a trial is."""

import itertools
import os
import sys
from pathlib import Path

import pytest
from trial import COMMANDS, KINDS, RATES, run_trial, seed_range, trial_of

# Two for each command, with all kinds but hangs, which take too long. In the last two, a rare fault comes beside
# a known wrong value, which must not be taken for its cause.
QUICK_SEEDS = [3, 8, 11, 17, 20, 21, 22, 30, 159, 192]
SEEDS = seed_range(os.environ["TRIDIFF_PLANTED_SEEDS"]) if "TRIDIFF_PLANTED_SEEDS" in os.environ else QUICK_SEEDS


@pytest.mark.parametrize("trial", [trial_of(seed) for seed in SEEDS], ids=str)
def test_a_planted_failure_is_no_pass_and_an_outside_kill_no_finding(trial, tmp_path):
    outcome = run_trial(trial, Path(sys.executable).with_name("tridiff"), sys.executable, tmp_path)
    assert outcome.broken_rule() is None, f"{outcome}\n{outcome.output}"
    assert outcome.fired > 0 or trial.seed not in QUICK_SEEDS


def test_the_trials_cover_every_command_kind_and_rate():
    trials = [trial_of(seed) for seed in range(200)]
    assert {(trial.command, trial.plant.kind) for trial in trials} == set(itertools.product(COMMANDS, [*KINDS, "hang"]))
    assert {(trial.plant.stage, trial.plant.rate) for trial in trials} == {
        (stage, rate) for stage in ("compiler", "interpreter") for rate in RATES
    }
    assert {trial_of(seed).plant.kind for seed in QUICK_SEEDS} == set(KINDS)
