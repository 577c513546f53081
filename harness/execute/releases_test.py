"""Each release of Triton that ./dev has put in build/releases, and the one beside tridiff.

They all have bugs, so findings are expected. What must not happen is that tridiff asks for something that a
release does not offer, and reports the refusal. For the releases and the cases of CI, every failure is listed.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "build" / "releases"
PYTHONS = {"3.6.0": Path(sys.executable)} | {path.name: path / "bin" / "python" for path in FOLDER.glob("*")}
CASES = os.environ.get("TRIDIFF_RELEASE_CASES", "25")
BACKENDS = ["--backend", "interpreter", "--backend", "cuda-compile"]

# Of the 25 cases of seed 12, how many the interpreter skips for each reason, and how many fail in each way.
EXPECTED = {
    "3.2.0": (
        {"lacks an op": 2},
        {
            ("cuda-compile", "LinearLayout.cpp: assertion getTotalInDimSize()"): 1,
            ("cuda-compile", "'llvm.and' op requires the same type"): 1,
            ("cuda-compile", "0d block_type is forbidden"): 1,
            ("interpreter", "0d block_type is forbidden"): 1,
            ("interpreter", "no attribute 'get_int1_ty'"): 2,
            ("interpreter", "stray-write"): 1,
            ("interpreter", "wrong-result"): 1,
        },
    ),
    "3.6.0": (
        {"lacks an op": 1, "out of time": 1},  # a while loop on tl.condition never ends there
        {
            ("cuda-compile", "Invalid bases passed to LinearLayout"): 1,
            ("cuda-compile", "an error in TritonGPUPlanCTAPass"): 1,
            ("interpreter", "no attribute 'get_bf16'"): 1,
            ("interpreter", "OverflowError"): 1,
            ("interpreter", "wrong-result"): 1,
        },
    ),
    "3.9.0": (
        {"lacks an op": 2},
        {
            ("cuda-compile", "reduce should not happen on the partitioned dimension"): 1,
            ("interpreter", "mask has unsupported dtype"): 2,
            ("interpreter", "wrong-result"): 2,
        },
    ),
}

# The front end raises these on valid kernels. Each was reduced, and is Triton's bug.
BUGS = "0d block_type is forbidden|'dtype' object has no attribute 'numel'"
# The interpreter raises many exceptions of its own, so only these count there.
MISUSE = r"module '.*' has no attribute|keyword argument|positional argument|^(Name|Key|Import)Error|only support"


def is_our_error(finding):
    if finding["backend"] == "interpreter":
        return re.search(MISUSE, finding["title"])
    return re.match(r"\w+(Error|Failure|Construct)\b", finding["title"]) and not re.search(BUGS, finding["title"])


@pytest.mark.parametrize("release", sorted(PYTHONS))
def test_a_release_gets_only_what_it_offers(cli, tally, release):
    result = cli(
        *("fuzz", "--toolchain", PYTHONS[release], *BACKENDS, "--cases", CASES, "--seed", 12, "--input-sets", 2),
        *("--known", "none", "--triage-share", 0, "--json"),
    )
    assert result.returncode in (0, 1), result.stderr
    summary = json.loads(result.stdout)
    assert (summary["triton"], summary["cases"], summary["invalid"]) == (release, int(CASES), 0)
    assert [finding["title"] for finding in summary["findings"] if is_our_error(finding)] == []
    if release in EXPECTED and CASES == "25":
        skipped, failures = EXPECTED[release]
        assert summary["skips"] == {f"interpreter: {reason}": count for reason, count in skipped.items()}
        assert tally(summary, failures) == failures
    # If we drove a backend wrongly, few cases would pass on it.
    for backend in summary["backends"]:
        failed = sum(finding["count"] for finding in summary["findings"] if finding["backend"] == backend)
        skipped = sum(count for reason, count in summary["skips"].items() if reason.startswith(backend))
        assert failed + skipped < 0.6 * int(CASES)


@pytest.mark.parametrize("release", sorted(PYTHONS))
def test_no_worker_waits_for_pytorch_to_load(cli, release, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("open(__file__ + '.imported', 'w')\nraise ImportError\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = cli("fuzz", "--toolchain", PYTHONS[release], *BACKENDS, "--cases", 1, "--seed", 4, "--known", "none")
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "torch.py.imported").exists()


@pytest.mark.parametrize(("release", "feature"), [("3.2.0", "fmod"), ("3.9.0", "make_block_ptr"), ("3.6.0", "cat.dim")])
def test_changes_of_meaning_and_removals_are_probed(cli, release, feature):
    if release not in PYTHONS:
        pytest.skip(f"./dev test installs Triton {release}")
    result = cli("doctor", "--toolchain", PYTHONS[release], "--backend", "interpreter")
    assert result.returncode == 0, result.stdout
    lacks = re.findall(r"[\w.]+", result.stdout.partition(" lacks ")[2].partition("\n")[0])
    assert feature in lacks
    newer = {"atomic_load", "atomic_store", "cat.dim", "gluon.cluster", "gluon.gather", "topk.descending"}
    assert release != "3.6.0" or set(lacks) == newer


@pytest.mark.skipif("3.9.0" not in PYTHONS, reason="./dev test installs Triton 3.9.0")
def test_a_crash_after_the_last_pass_is_not_blamed_on_that_pass(cli):
    case = FOLDER.parents[1] / "corpus" / "known" / "clamp-fp64"
    result = cli(
        *("run", case, "--toolchain", PYTHONS["3.9.0"], "--backend", "cuda-compile"),
        *("--known", "none", "--out", "out", "--json"),
    )
    (finding,) = json.loads(result.stdout)["findings"]
    assert (finding["stage"], finding["blame"]) == ("lowering", "translation to LLVM IR")
