"""A crash that happened is a fact, however seldom it happens again."""

import re

import pytest
from planting import MARK, Plant, write_cases, xor_case

SAYS_IT_IS_FINE = r"(?m): (passes|compiles)\b"


def once(stage):
    return Plant(stage, "segfault", rate=0, calls=(1,), only=MARK)


@pytest.mark.parametrize("command", ["fuzz", "run"])
def test_a_crash_that_recurs_is_a_finding_with_its_rate(commands, command):
    toolchain = commands.toolchain(Plant("interpreter", "segfault", rate=0.3, calls=(1,), only=MARK))
    summary = commands(command, python=toolchain.python, status=1)
    (finding,) = summary["findings"]
    assert (finding["kind"], finding["flaky"], summary["unconfirmed"]) == ("fault", True, 0)
    assert 0 < finding["failure_rate"] < 1
    commands.report(status=1)


@pytest.mark.parametrize(("stage", "backend"), [("interpreter", "interpreter"), ("compiler", "cuda-compile")])
def test_run_repeats_a_crash_until_a_rate_of_two_percent_shows(commands, stage, backend):
    toolchain = commands.toolchain(Plant(stage, "segfault", rate=0, calls=tuple(range(1, 1000, 50))))
    line = commands.line("run", cases="cases/0.json", python=toolchain.python, backends=[backend], out=None)
    assert not re.search(SAYS_IT_IS_FINE, commands.run(line, 1).stdout)


def test_a_campaign_with_a_crash_that_never_recurs_is_no_pass(commands, tmp_path):
    toolchain = commands.toolchain(once("interpreter"))
    summary = commands("fuzz", python=toolchain.python, status=3)
    assert (toolchain.fired, summary["unconfirmed"], summary["findings"]) == (1, 1, [])
    assert commands.report(status=3)["unconfirmed"] == 1
    assert [MARK in path.read_text() for path in (tmp_path / "out/unconfirmed").glob("*.json")] == [True]


def test_run_never_says_that_a_case_passes_after_it_crashed(commands):
    toolchain = commands.toolchain(once("interpreter"))
    done = commands.run(commands.line("run", cases="cases/0.json", python=toolchain.python), 3)
    assert not re.search(SAYS_IT_IS_FINE, done.stdout)
    assert commands.report(status=3)["unconfirmed"] == 1


def test_a_sweep_with_a_crash_that_never_recurs_is_no_pass(commands):
    toolchain = commands.toolchain(Plant("interpreter", "segfault", rate=0, calls=(1,), only="^"))
    assert commands("sweep", python=toolchain.python, status=3)["unconfirmed"] == 1


def test_a_finding_whose_replay_fails_in_another_way_is_news(commands, tmp_path):
    toolchain = commands.toolchain(Plant("interpreter", "wrong", only=MARK))
    (old,) = commands("fuzz", python=toolchain.python, status=1)["findings"]
    # Only the replay of the old finding meets the new plant.
    toolchain.replant(Plant("interpreter", "exception", only=MARK))
    unmarked = write_cases(tmp_path / "unmarked", xor_case(6))
    summary = commands("fuzz", python=toolchain.python, cases=unmarked, seed=2, status=1)
    (new,) = [finding for finding in summary["findings"] if finding["id"] != old["id"]]
    assert (old["kind"], new["kind"], summary["now_fixed"]) == ("wrong-result", "fault", [])
    assert {finding["id"]: finding["standing"] for finding in commands.report(status=1)["findings"]}[new["id"]] == "new"


def test_run_reports_another_failure_that_shows_in_the_repeats(commands):
    toolchain = commands.toolchain(once("interpreter"), Plant("interpreter", "exception", only=MARK))
    (finding,) = commands("run", python=toolchain.python, out=None, status=1)["findings"]
    assert "a planted failure" in finding["title"]


def test_triage_ends_even_if_a_message_is_never_the_same(commands):
    toolchain = commands.toolchain(Plant("interpreter", "varying-exception"))
    assert commands("sweep", python=toolchain.python, status=1)["findings"] != []
