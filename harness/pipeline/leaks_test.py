"""A captured kernel's source, paths, name and tensors stay out of every output, unless --share-captured is given."""

import json
import re
import shutil

import pytest
from planting import Plant

KERNEL = """def secret_kernel(secret_weights, out):
    # SECRET_COMMENT
    secret_index = tl.arange(0, 16)
    tl.store(out + secret_index, tl.load(secret_weights + secret_index) ^ 77)
"""
# The kernel changes only a weight's last byte, so its results are as telling as its inputs.
WEIGHTS = 0x5EC4E700
SECRETS = {
    "source": re.compile(rb"SECRET_COMMENT|secret_index|secret_weights"),
    "name": re.compile(rb"secret_kernel"),
    "path": re.compile(rb"secret_project|secret_script"),
    "tensors": re.compile(
        b"|".join([rb"(?i:5ec4e7)", rb"\xe7\xc4\x5e", *(b"%d" % (WEIGHTS + last) for last in range(256))])
    ),
}
WRONG = Plant("interpreter", "wrong", only="^ ")


@pytest.fixture(scope="module")
def captured(module_commands):
    tensors = f"Tensor(np.arange(16, dtype=np.int32) + np.int32({WEIGHTS})), Tensor(np.zeros(16, np.int32))"
    folder = module_commands.capture(KERNEL, tensors, script="secret_project/secret_script.py")
    assert set(leaks(folder)) == set(SECRETS)
    return folder


def leaks(folder):
    """The files that hold each kind of secret, in their names or their bytes."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        content = name.encode() + (path.read_bytes() if path.is_file() else b"")
        for kind in (kind for kind, pattern in SECRETS.items() if pattern.search(content)):
            found.setdefault(kind, []).append(name)
    return found


def run_and_report(commands, command, *more, status, **options):
    summary = commands(command, *more, status=status, **options)
    assert summary["findings"] != []
    commands.report(status=status)
    return summary


def gate(commands, captured, change, *more):
    """Two of the gate's cases are right on both sides, so that it can pass."""
    cases = shutil.copytree(captured, commands.folder / "own")
    for name in ("1.json", "2.json"):
        (cases / name).write_text((commands.folder / "cases" / name).read_text().replace('"xor"', '"or"'))
    baseline = commands.toolchain(*[WRONG] * (change != "regression"), name="baseline")
    candidate = commands.toolchain(*[WRONG] * (change != "fixed"), name="candidate")
    sides = {"baseline": baseline.python, "python": candidate.python}
    verdict = run_and_report(commands, "gate", *more, cases=cases, **sides, status=int(change == "regression"))
    assert {finding["change"] for finding in verdict["findings"]} == {change}
    return verdict


def assert_anonymous_case_fails(commands, finding, python):
    path = commands.folder / finding["dir"] / "case.json"
    assert ("source" in json.loads(path.read_text()), finding["statements"] > 0) == (False, True)
    commands("run", cases=path, python=python, out=None, status=1)


@pytest.mark.parametrize("change", ["regression", "fixed", "both"])
def test_a_gate_leaks_nothing(commands, captured, tmp_path, change):
    (finding,) = gate(commands, captured, change, "--trust-source")["findings"]
    assert leaks(tmp_path / "out") == {}
    if change == "regression":
        assert_anonymous_case_fails(commands, finding, tmp_path / "candidate/python")


@pytest.mark.parametrize("triage_share", [0, 50])
def test_a_campaign_leaks_nothing(commands, captured, tmp_path, triage_share):
    python = commands.toolchain(WRONG).python
    summary = run_and_report(commands, "fuzz", cases=captured, python=python, triage_share=triage_share, status=1)
    assert leaks(tmp_path / "out") == {}
    if triage_share != 0:
        assert_anonymous_case_fails(commands, summary["findings"][0], python)


@pytest.mark.parametrize(
    "plant",
    [WRONG, Plant("interpreter", "exception", only="^ "), Plant("compiler", "exception", only="^ ")],
    ids=["wrong", "exception", "compiler"],
)
def test_run_leaks_nothing(commands, captured, tmp_path, plant):
    backend = "cuda-compile" if plant.stage == "compiler" else "interpreter"
    options = {"cases": captured, "python": commands.toolchain(plant).python, "backends": [backend]}
    (finding,) = run_and_report(commands, "run", "--trust-source", **options, status=1)["findings"]
    assert leaks(tmp_path / "out") == {}
    if plant == WRONG:
        assert_anonymous_case_fails(commands, finding, options["python"])


def test_a_failure_of_the_source_alone_leaks_nothing(commands, captured, tmp_path):
    python = commands.toolchain(Plant("interpreter", "wrong", only="SECRET_COMMENT")).python
    run_and_report(commands, "run", "--trust-source", cases=captured, python=python, status=1)
    assert leaks(tmp_path / "out") == {}


def test_a_crash_that_never_recurs_leaks_nothing(commands, captured, tmp_path):
    python = commands.toolchain(Plant("interpreter", "exception", rate=0, calls=(1,))).python
    assert commands("fuzz", cases=captured, python=python, status=3)["unconfirmed"] == 1
    commands.report(status=3)
    assert leaks(tmp_path / "out") == {}


def test_a_gate_shares_what_it_is_asked_to(commands, captured, tmp_path):
    gate(commands, captured, "regression", "--trust-source", "--share-captured")
    assert set(leaks(tmp_path / "out")) == set(SECRETS)


def test_run_shares_what_it_is_asked_to(commands, captured, tmp_path):
    python = commands.toolchain(WRONG).python
    run_and_report(commands, "run", "--trust-source", "--share-captured", cases=captured, python=python, status=1)
    assert set(leaks(tmp_path / "out")) == set(SECRETS)


def test_a_campaign_shares_what_it_is_asked_to(commands, captured, tmp_path):
    python = commands.toolchain(WRONG).python
    run_and_report(commands, "fuzz", "--share-captured", cases=captured, python=python, triage_share=0, status=1)
    assert "tensors" in leaks(tmp_path / "out")


def test_a_message_that_quotes_the_kernel_is_withheld(commands, captured, tmp_path):
    python = commands.toolchain(Plant("interpreter", "varying-exception", only="SECRET_COMMENT")).python
    commands("gate", "--trust-source", cases=captured, python=python, status=(1, 3))
    commands("run", "--trust-source", cases=captured, python=python, status=(1, 3))
    commands.report(status=(1, 3))
    assert leaks(tmp_path / "out") == {}


def test_triage_runs_the_source_that_the_user_trusts(commands, captured):
    python = commands.toolchain(Plant("interpreter", "exception", only="SECRET_COMMENT")).python
    (finding,) = commands("run", "--trust-source", cases=captured, python=python, status=1)["findings"]
    assert (finding["blame"], finding["withheld"]) == ("interpreter", True)


def test_sharing_starts_a_withheld_campaign_again(commands, captured, tmp_path):
    options = {"cases": captured, "python": commands.toolchain(WRONG).python, "triage_share": 0, "status": 1}
    commands("fuzz", **options)
    finding = commands("fuzz", "--share-captured", **options)["findings"][0]
    assert (tmp_path / finding["dir"] / "case.json").exists()
