"""Every command triages its failures in the same way, and stores them in a results folder."""

import subprocess

import pytest
from planting import Plant


@pytest.mark.parametrize("command", ["fuzz", "run", "sweep", "gate"])
def test_a_failure_is_stored_with_its_blame_and_a_script_that_shows_it(commands, command, tmp_path):
    toolchain = commands.toolchain(Plant("interpreter", "wrong", only="^"))
    finding = commands(command, python=toolchain.python, status=1)["findings"][0]
    assert (finding["kind"], finding["blame"]) == ("wrong-result", "interpreter")
    assert (tmp_path / "out/results.db").is_file()
    assert (tmp_path / "out/verdict.json").is_file() == (command == "gate")
    report = commands.report(status=1)
    stored = report["findings"] + [each for gate in report["gates"].values() for each in gate["findings"]]
    assert (finding["id"], "interpreter") in {(each["id"], each.get("blame")) for each in stored}
    script = [toolchain.python, tmp_path / finding["dir"] / "repro.py"]
    assert subprocess.run(script, capture_output=True).returncode == 1
    toolchain.replant()
    assert subprocess.run(script, capture_output=True).returncode == 0
