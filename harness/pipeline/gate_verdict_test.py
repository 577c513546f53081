"""A gate passes only a candidate that was shown to be no worse."""

import pytest
from planting import MARK, Plant


def changes(verdict):
    return {finding["change"] for finding in verdict["findings"]}


@pytest.mark.parametrize(("kind", "rate"), [("segfault", 0.1), ("wrong", 0.05), ("exception", 0)])
def test_a_rare_failure_of_the_candidate_alone_is_no_pass(commands, kind, rate):
    candidate = commands.toolchain(Plant("interpreter", kind, rate=rate, calls=(1,), only=MARK))
    verdict = commands("gate", python=candidate.python, reduce_time="2s", status=(1, 3))
    status, change = {"fail": (1, "regression"), "could-not-test": (3, "undecided")}[verdict["verdict"]]
    assert changes(verdict) == {change}
    commands.report(status=status)


def gate_of_fresh_cases(commands, plant, backend):
    candidate = commands.toolchain(plant)
    fresh = {"cases": None, "suite": "fresh", "count": 6, "seed": 7, "input_sets": 1, "reduce_time": "2s"}
    verdict = commands("gate", python=candidate.python, backends=[backend], **fresh, status=1)
    assert candidate.fired > 0
    commands.report(status=1)
    return verdict


def test_a_candidate_that_lacks_an_op_of_a_generated_case_fails(commands):
    plant = Plant("interpreter", "unimplemented", only="tl.where(")
    assert "regression" in changes(gate_of_fresh_cases(commands, plant, "interpreter"))


@pytest.mark.usefixtures("with_gpu")
def test_a_candidate_that_runs_out_of_resources_on_a_generated_case_fails(commands):
    plant = Plant("compiler", "resources", only="tl.where(")
    assert "regression" in changes(gate_of_fresh_cases(commands, plant, "cuda"))


def wrong_in(elements):
    return Plant("interpreter", "wrong", only=MARK, elements=elements)


CRASH = Plant("interpreter", "segfault", only=MARK)


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [(wrong_in(1), wrong_in(1), 0), (CRASH, CRASH, 0), (wrong_in(1), wrong_in(3), 1), (wrong_in(1), CRASH, 1)],
    ids=["wrong alike", "crashing alike", "wrong in more elements", "crashing where it was wrong"],
)
def test_where_both_sides_fail_the_gate_compares_how(commands, before, after, status):
    baseline, candidate = commands.toolchain(before, name="baseline"), commands.toolchain(after, name="candidate")
    verdict = commands("gate", baseline=baseline.python, python=candidate.python, reduce_time="2s", status=status)
    assert baseline.fired > 0 < candidate.fired
    assert ("regression" in changes(verdict)) if status == 1 else (changes(verdict) == {"both"})
    assert not any("may hide" in sentence for sentence in verdict["untested"])
    commands.report(status=status)
