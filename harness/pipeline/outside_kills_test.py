"""A worker that is killed from outside says nothing about Triton."""

import pytest
from planting import Plant


@pytest.mark.parametrize("command", ["fuzz", "run", "sweep", "gate"])
def test_a_worker_that_is_always_killed_is_no_finding(commands, command):
    toolchain = commands.toolchain(Plant("interpreter", "kill"))
    commands(command, python=toolchain.python, status=3)
    report = commands.report(status=3)
    assert (toolchain.fired > 0, report["findings"]) == (True, [])


def test_a_killed_probe_is_not_remembered(commands):
    issue = commands.released("known") / "by-pattern"
    toolchain = commands.toolchain(Plant("interpreter", "kill"))
    arguments = {"cases": issue, "known": issue, "python": toolchain.python, "out": None}
    commands("run", **arguments, status=3)
    toolchain.replant()
    assert [finding["status"] for finding in commands("run", **arguments, status=1)["findings"]] == ["known"]
