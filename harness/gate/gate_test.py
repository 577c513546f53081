"""Gates and bundles as a user meets them, with the real Triton and a ptxas that has a planted fault."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

PREFIX = Path(sys.executable).parents[1]
SIDES = ["--baseline", sys.executable, "--candidate", sys.executable]
QUICK = ["--known", "none", "--min-cases", 1, "--jobs", 1]
COMPILING = [*SIDES, *QUICK, "--backend", "cuda-compile"]


def write_case(path, op):
    buffers = [{"type": "int32", "size": 1}] * 3
    names = ["a", "b", "out"]
    case = {
        "format": "tridiff-case",
        "version": 1,
        "grid": [1],
        "buffers": buffers,
        "params": [{"name": name, "type": "*int32", "buffer": i} for i, name in enumerate(names)],
        "body": [
            {"let": ["x: int32"], "op": "load", "args": ["a"]},
            {"let": ["y: int32"], "op": "load", "args": ["b"]},
            {"let": ["p: int32"], "op": op, "args": ["x", "y"]},
            {"let": ["q: int32"], "op": "mul", "args": ["p", "y"]},
            {"op": "store", "args": ["out", "q"]},
        ],
        "inputs": [{"scalars": {}, "buffers": ["3", "5", None]}],
    }
    path.write_text(json.dumps(case))


def write_script(path, text):
    path.write_text("#!/bin/bash\n" + text + "\n")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two cases, a ptxas that turns xor into or, and a tridiff whose GPU is a stand-in."""
    folder = tmp_path_factory.mktemp("gate")
    for name in ("cases", "bin"):
        (folder / name).mkdir()
    write_case(folder / "cases" / "<xor> & `co`.json", "xor")
    write_case(folder / "cases" / "add.json", "add")
    real = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"
    plant = 'for file; do [[ $file == *.ptx ]] && sed -i s/xor.b32/or.b32/ "$file"; done'
    write_script(folder / "ptxas", f'{plant}\nexec "{real}" "$@"')
    shutil.copy(PREFIX / "bin" / "tridiff", folder / "bin")
    (folder / "share").symlink_to(PREFIX / "share")
    runner = Path(__file__).with_name("stand_in_runner.py")
    write_script(folder / "bin" / "tridiff-cuda-runner", f'exec "{sys.executable}" "{runner}"')
    return folder


@pytest.fixture
def on_device(home, tmp_path):
    def run(*arguments, **environment):
        command = [home / "bin" / "tridiff", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)

    return run


def planted(home):
    return [*SIDES, "--candidate-env", f"TRITON_PTXAS_PATH={home / 'ptxas'}", "--suite", "none"]


@pytest.fixture(scope="module")
def bundle(home):
    command = [PREFIX / "bin" / "tridiff", "bundle", *planted(home), home / "cases", "--known", "none"]
    subprocess.run([*command, "--out", home / "both.bundle"], check=True)
    return home / "both.bundle"


def findings(result, status):
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)["findings"]


def test_a_planted_fault_fails_and_is_reduced_and_named_in_every_report(on_device, home, tmp_path):
    result = on_device("gate", *planted(home), *QUICK, home / "cases", "--backend", "cuda", "--out", "out")
    assert result.returncode == 1, result.stdout + result.stderr
    report = json.loads((tmp_path / "out/verdict.json").read_text())
    (finding,) = report["findings"]
    assert (report["verdict"], finding["change"]) == ("fail", "regression")
    assert finding["statements"] < 5
    assert finding["title"].startswith("x ^ y on int32 gives ")
    assert (tmp_path / finding["dir"] / "repro.py").exists()
    assert finding["id"] in result.stdout
    assert finding["id"] in (tmp_path / "out/verdict.md").read_text()
    (failed,) = ElementTree.parse(tmp_path / "out/junit.xml").findall(".//testcase[failure]")
    assert finding["id"] in failed.get("name")


def test_a_toolchain_passes_against_itself_only_if_that_is_allowed(cli, tmp_path):
    gate = ["gate", *COMPILING, "--backend", "interpreter", "--suite", "fresh", "--cases", 6, "--seed", 1, "--json"]
    allowed = cli(*gate, "--allow-same")
    assert {finding["change"] for finding in findings(allowed, 0)} <= {"both"}
    report = json.loads(allowed.stdout)
    assert (report["cases"], report["kernels_that_differ"]) == (6, 0)
    assert "nothing ran on a device" in report["untested"][0]
    refused = cli(*gate)
    assert (refused.returncode, "--allow-same" in refused.stderr) == (3, True)
    # The earlier pass is gone.
    assert json.loads((tmp_path / "tridiff-out/gate/verdict.json").read_text())["verdict"] == "could-not-test"
    assert ElementTree.parse(tmp_path / "tridiff-out/gate/junit.xml").getroot().get("errors") == "1"


@pytest.mark.usefixtures("without_gpu")
def test_no_device_is_no_pass(cli, bundle):
    for arguments in (["gate", *SIDES, "--allow-same"], ["gate", "--bundle", bundle], ["run", bundle]):
        result = cli(*arguments)
        assert (result.returncode, "there is no device" in result.stderr) == (3, True)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--candidate-env", "TRITON_PTXAS_PATH=/absent/ptxas", "there is no such file"),
        ("--candidate-script", "misspelt.sh", "DISABLE_PTXAS_OTP has no effect"),
        ("--candidate-script", "new-path.sh", "there is no such file"),
        ("--candidate-script", "marked.sh", "byte order mark"),
        ("--baseline-env", "TRITON_CACHE_DIR=cache", "empty cache"),
        ("--baseline-script", "broken.sh", "no such module"),
    ],
)
def test_a_setting_without_effect_is_an_error(cli, tmp_path, option, value, cause):
    (tmp_path / "misspelt.sh").write_text("DISABLE_PTXAS_OTP=s3cret\n")
    (tmp_path / "broken.sh").write_text("set -x; TOKEN=s3cret; echo no such module; false\n")
    (tmp_path / "new-path.sh").write_text("TRITON_PTXAS_PATH=/absent/ptxas\nPATH=/absent\n")
    (tmp_path / "marked.sh").write_text("DISABLE_PTXAS_OPT=1\ntrue\n", encoding="utf-8-sig")
    result = cli("gate", *COMPILING, "--allow-same", option, value, "--out", "out")
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert not any(b"s3cret" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_a_bundle_shows_a_regression_one_way_and_a_fix_the_other(on_device, bundle):
    (regression,) = findings(on_device("gate", "--bundle", bundle, *QUICK, "--json"), 1)
    (fixed,) = findings(on_device("gate", "--bundle", bundle, *QUICK, "--json", "--reverse"), 0)
    assert (regression["change"], fixed["change"], fixed["id"]) == ("regression", "fixed", regression["id"])


def test_a_bundles_finding_shrinks_by_a_round_trip(cli, on_device, bundle, home, tmp_path):
    assert findings(on_device("run", bundle, "--side", "baseline", "--known", "none", "--json"), 0) == []
    (found,) = findings(on_device("run", bundle, "--known", "none", "--json"), 1)
    made = cli("bundle", *planted(home), "--suite", "smaller", found["dir"], "--known", "none", "--out", "next.bundle")
    assert made.returncode == 0, made.stderr
    again = findings(on_device("gate", "--bundle", "next.bundle", *QUICK, "--json"), 1)
    sizes = [len(json.loads((tmp_path / each["dir"] / "case.json").read_text())["body"]) for each in again]
    assert min(sizes) < 5


def test_a_waiver_holds_until_it_expires(on_device, bundle, tmp_path):
    gate = ["gate", "--bundle", bundle, *QUICK, "--json"]
    (regression,) = findings(on_device(*gate), 1)
    for expires, status in (("2999-01-01", 0), ("2020-01-01", 1), ("2999-02-30", 2)):
        waiver = {"id": regression["id"], "reason": "we do not use <xor>", "expires": expires}
        (tmp_path / "w.json").write_text(json.dumps({"format": "tridiff-waivers", "version": 1, "waivers": [waiver]}))
        assert on_device(*gate, "--waivers", "w.json").returncode == status
        ElementTree.parse(tmp_path / "tridiff-out/gate/junit.xml")


DAMAGE = {
    "cut": (lambda data: data[:-9], "damaged or cut short"),
    "flipped": (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged or cut short"),
    "empty": (lambda data: b"", "is not a bundle"),
    "newer": (lambda data: data.replace(b"bundle 1", b"bundle 2", 1), "upgrade tridiff"),
}


@pytest.mark.parametrize(("damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_bundle_is_refused(cli, bundle, tmp_path, damage, cause):
    (tmp_path / "bad.bundle").write_bytes(damage(bundle.read_bytes()))
    for result in (cli("run", "bad.bundle"), cli("gate", "--bundle", "bad.bundle")):
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_a_bundle_for_another_gpu_is_refused(on_device, bundle):
    result = on_device("gate", "--bundle", bundle, STAND_IN_SM="80")
    assert (result.returncode, "compiled for sm_90, and this GPU is sm_80" in result.stderr) == (2, True)


def test_a_bundle_holds_what_recognizes_its_own_failures(cli):
    known = Path(__file__).parents[2] / "corpus" / "known"
    issues = ["histogram-type", "negative-other"]
    assert cli("bundle", *(known / name for name in issues), "--out", "two.bundle").returncode == 0
    found = findings(cli("run", "two.bundle", "--backend", "cuda-sim", "--json"), 1)
    assert sorted((each["id"], each["status"]) for each in found) == [(name, "known") for name in issues]


def test_further_input_sets_add_little_to_a_bundle(cli, tmp_path):
    for sets in (1, 16):
        cli("bundle", "--cases", 10, "--seed", 1, "--input-sets", sets, "--known", "none", "--out", f"{sets}.bundle")
    assert (tmp_path / "16.bundle").stat().st_size < 2 * (tmp_path / "1.bundle").stat().st_size
