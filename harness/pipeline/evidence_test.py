"""Failures are one finding, or a known issue, by what is proved of them, and not by the look of their kernels."""

import contextlib
import json
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest
from planting import Plant, write_cases

ROOT = Path(__file__).parents[2]
KNOWN = ROOT / "corpus" / "known"
TRITON_3_9 = ROOT / "build/releases/3.9.0/bin/python"
SIMULATED = {"backends": ["cuda-sim"]}
# tridiff 0.1.0 named this failure on a GPU after its source, "fneg on fp32", as it did on the interpreter.
NEGATION_IN_0_1_0 = "cuda-7f3f8e3b"


def case_of(issue):
    return json.loads((KNOWN / issue / "case.json").read_text())


def case(buffers, body, data, **options):
    """Its parameters are `out0` and `in0`, as far as it has buffers."""
    return {
        "format": "tridiff-case",
        "version": 2,
        "options": options,
        "buffers": [{"type": "int32", "size": size} for size in buffers],
        "params": [{"name": ["out0", "in0"][i], "type": "*int32", "buffer": i} for i in range(len(buffers))],
        "body": body,
        "inputs": [{"scalars": {}, "buffers": data}],
    }


def minimum_of_selection():
    """The bug of reduction-after-reshape, with another reduction, and an op between it and the reshape."""
    body = [
        {"let": ["v0: int32[32]"], "op": "arange", "shape": [32], "start": 0},
        {"let": ["v1: int32[2,4,4]"], "op": "reshape", "args": ["v0"], "shape": [2, 4, 4]},
        {"let": ["v2: *int32[2,4,4]"], "op": "addptr", "args": ["in0", "v1"]},
        {"let": ["v3: int32[2,4,4]"], "op": "load", "args": ["v2"]},
        {"let": ["v4: int32[4,2,4]"], "op": "reshape", "args": ["v3"], "shape": [4, 2, 4]},
        {"let": ["v5: int32[4,2,4]"], "op": "where", "args": ["1: int1", "v4", "12: int32"]},
        {"let": ["v6: int32[2,4]"], "op": "reduce_min", "args": ["v5"], "axis": 0},
        {"let": ["v7: int32[8]"], "op": "arange", "shape": [8], "start": 0},
        {"let": ["v8: int32[2,4]"], "op": "reshape", "args": ["v7"], "shape": [2, 4]},
        {"let": ["v9: *int32[2,4]"], "op": "addptr", "args": ["out0", "v8"]},
        {"op": "store", "args": ["v9", "v6"]},
    ]
    words = " ".join("fffffff7" if i == 8 else "00000000" for i in range(32))
    return case([8, 32], body, [None, words], num_warps=1)


def cancelled_sum():
    """The sum overflows, and the compiler sees that its result does not matter."""
    body = [
        {"let": ["v0: int32[2]"], "op": "broadcast", "args": ["-2147483648: int32"], "shape": [2]},
        {"let": ["v1: int32"], "op": "sum", "args": ["v0"], "axis": 0},
        {"let": ["v2: int32"], "op": "not", "args": ["v1"]},
        {"let": ["v3: int32"], "op": "sub", "args": ["v2", "v2"]},
        {"op": "store", "args": ["out0", "v3"]},
    ]
    return case([1], body, [None], debug=True)


def triaged(commands, cases, *issues, **options):
    """The findings for those cases, when only those shipped issues are known."""
    write_cases(commands.folder / "own", *cases)
    for issue in issues:
        shutil.copytree(KNOWN / issue, commands.folder / "issues" / issue)
    known = "issues" if issues else "none"
    return commands("run", cases="own", known=known, status=1, **SIMULATED, **options)["findings"]


def test_the_same_evidence_is_one_finding_however_the_kernels_differ(commands):
    (finding,) = triaged(commands, [case_of("unused-fold-missed-trap"), cancelled_sum()])
    assert (finding["stage"], finding["count"], len(finding["former_ids"])) == ("pass", 2, 2)


def test_two_bugs_of_one_pass_are_two_findings_although_their_sources_have_one_name(commands):
    first, second = triaged(commands, [case_of("flatten-carried-copy"), case_of("flatten-inverted-bounds")])
    assert first["blame"] == second["blame"] == "pass ttgpuir.fuse_nested_loops"
    assert first["former_ids"] == second["former_ids"]


@pytest.mark.parametrize(
    ("variant", "issue"),
    [(minimum_of_selection, "reduction-after-reshape"), (cancelled_sum, "unused-fold-missed-trap")],
)
def test_a_variant_that_the_patterns_miss_is_known_by_its_evidence(commands, variant, issue):
    (finding,) = triaged(commands, [variant()], issue)
    assert (finding["id"], finding["status"]) == (issue, "known")


def test_a_crash_that_the_patterns_miss_is_known_by_its_message_and_its_op(commands):
    issue = shutil.copytree(KNOWN / "histogram-type", commands.folder / "issues" / "ours") / "known-issue.json"
    issue.write_text(json.dumps(json.loads(issue.read_text()) | {"patterns": [["op:softmax"]]}))
    write_cases(commands.folder / "own", case_of("histogram-type"))
    (finding,) = commands("run", cases="own", known="issues", status=1, **SIMULATED)["findings"]
    assert (finding["id"], finding["status"]) == ("ours", "known")


def test_a_crash_with_a_known_message_in_another_op_is_new(commands):
    planted = commands.toolchain(
        Plant("compiler", "exception", only="tl.histogram"), Plant("compiler", "exception", only="tl.gather")
    )
    (adopted,) = triaged(commands, [case_of("histogram-type")], python=planted.python)
    write_cases(commands.folder / "other", case_of("gather-long-index"))
    options = {"known": adopted["dir"], "out": "second", "python": planted.python}
    (finding,) = commands("run", cases="other", status=1, **options, **SIMULATED)["findings"]
    assert (finding["signature"], finding["status"]) == (adopted["signature"], "new")


def test_an_issue_that_the_ladder_rules_out_is_not_saved_by_another_that_only_matches_a_statement(commands):
    # The first is in a pass. The second is in the lowering, as this failure is, but shows only as a missed trap.
    for name in ("flatten-carried-copy", "sum-missed-trap"):
        issue = shutil.copytree(KNOWN / name, commands.folder / "issues" / name) / "known-issue.json"
        about = json.loads(issue.read_text())
        issue.write_text(json.dumps(about | {"patterns": [*about["patterns"], ["family:reduction"]]}))
    write_cases(commands.folder / "own", minimum_of_selection())
    (finding,) = commands("run", cases="own", known="issues", status=1, **SIMULATED)["findings"]
    assert (finding["status"], finding.get("stage")) == ("new", "lowering")


def test_a_live_sum_that_does_not_trap_is_no_dead_fold(commands):
    (finding,) = triaged(commands, [case_of("sum-missed-trap")], "unused-fold-missed-trap")
    assert finding["status"] == "new"


@pytest.mark.parametrize(
    ("issue", "statement"),
    [
        ("float-remainder", " % "),  # has another deviation
        ("ctas-gather", "tl.gather"),  # fails without the issue's option
        ("scan-broadcast-value", "tl.cumsum"),  # fails without the issue's user
        ("flatten-carried-copy", "flatten"),  # fails without the issue's pass
    ],
)
def test_a_fault_in_the_very_statements_of_a_known_issue_is_new(commands, issue, statement):
    planted = commands.toolchain(Plant("compiler", "wrong", only=statement))
    findings = triaged(commands, [case_of(issue)], issue, python=planted.python)
    assert "new" in [finding["status"] for finding in findings]


def test_reduce_names_the_known_issue_of_the_case_that_it_ends_with(cli, tmp_path):
    body = [{"op": "store", "args": ["out0", "-3e-20: bf16"]}, {"op": "store", "args": ["in0", "-0.0: fp32"]}]
    both = case([1, 1], body, [None, None])
    for i, name in enumerate(["bf16", "fp32"]):
        both["buffers"][i]["type"], both["params"][i]["type"] = name, f"*{name}"
    (tmp_path / "both.json").write_text(json.dumps(both))
    done = cli("reduce", "both.json", "--backend", "cuda-sim", "--out", "bug")
    (left,) = json.loads((tmp_path / "bug/case.json").read_text())["buffers"]
    issue = {"bf16": "bf16-literal", "fp32": "negative-zero-literal"}[left["type"]]
    assert f"It is the known issue {issue}." in done.stdout
    assert len(json.loads((tmp_path / "bug/original.json").read_text())["body"]) == 2


def test_a_history_of_0_1_0_goes_on_under_the_new_id(commands):
    folder = commands.released("finished")
    # That release stored nothing from a GPU, so its finding on the interpreter stands in.
    with contextlib.closing(sqlite3.connect(folder / "results.db")) as database, database:
        update = "UPDATE findings SET id = ?, backend = 'cuda' WHERE id = 'interpreter-7f3f8e3b'"
        database.execute(update, [NEGATION_IN_0_1_0])
    write_cases(commands.folder / "own", case_of("negate-zero"))
    (tonight,) = commands("fuzz", cases="own", count=1, out="finished", status=1, **SIMULATED)["findings"]
    history = {finding["id"]: finding for finding in commands.report("finished", status=1)["findings"]}
    assert NEGATION_IN_0_1_0 not in history
    assert (history[tonight["id"]]["standing"], history[tonight["id"]]["total"]) == ("recurring", 2)


@pytest.mark.skipif(not TRITON_3_9.exists(), reason="./dev test installs Triton 3.9.0")
def test_a_waiver_of_0_1_0_still_names_its_regression(commands):
    write_cases(commands.folder / "own", case_of("negate-zero"))
    waivers = {"format": "tridiff-waivers", "version": 1, "waivers": [{"id": NEGATION_IN_0_1_0, "reason": "Old."}]}
    (commands.folder / "waivers.json").write_text(json.dumps(waivers))
    sides = {"baseline": TRITON_3_9, "python": sys.executable}
    verdict = commands("gate", cases="own", waivers="waivers.json", status=0, **sides, **SIMULATED)
    (finding,) = verdict["findings"]
    assert (finding["waived"], finding["stage"], verdict["unused_waivers"]) == (True, "front-end", [])
    assert finding["id"] != NEGATION_IN_0_1_0
