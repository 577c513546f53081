"""`run` and `reduce` on files of Triton's IR."""

import json

import pytest

# Triton 3.6.0 crashes on this gather, whose source is narrower than its indices. The first store is beside the point.
GATHER = """module {
  tt.func public @lookup(%out: !tt.ptr<i32>, %other: !tt.ptr<i32>, %n: i32) {
    %square = arith.muli %n, %n : i32
    tt.store %other, %square : !tt.ptr<i32>
    %table = arith.constant dense<7> : tensor<1x4xi32>
    %which = arith.constant dense<1> : tensor<1x64xi32>
    %found = tt.gather %table[%which] {axis = 1 : i32} : (tensor<1x4xi32>, tensor<1x64xi32>) -> tensor<1x64xi32>
    %range = tt.make_range {end = 64 : i32, start = 0 : i32} : tensor<64xi32>
    %row = tt.reshape %range : tensor<64xi32> -> tensor<1x64xi32>
    %base = tt.splat %out : !tt.ptr<i32> -> tensor<1x64x!tt.ptr<i32>>
    %places = tt.addptr %base, %row : tensor<1x64x!tt.ptr<i32>>, tensor<1x64xi32>
    tt.store %places, %found : tensor<1x64x!tt.ptr<i32>>
    tt.return
  }
}
"""
# Triton 3.6.0 crashes on this division without any message.
BY_ZERO = """module {
  tt.func public @divide(%flag: i1) {
    %zero = arith.constant 0 : i32
    %two = arith.constant 2 : i32
    scf.if %flag {
      %quotient = arith.divsi %two, %zero : i32
    }
    tt.return
  }
}
"""
HARMLESS = """module {
  tt.func public @put(%out: !tt.ptr<i32>, %n: i32) {
    tt.store %out, %n : !tt.ptr<i32>
    tt.return
  }
}
"""


def test_a_crash_is_reduced_and_blamed(cli, tmp_path):
    (tmp_path / "crash.ttir").write_bytes(GATHER.replace("\n", "\r\n").encode("utf-8-sig"))
    ran = cli("reduce", "crash.ttir", "--out", "bug", "--json")
    assert ran.returncode == 1, ran.stderr
    (finding,) = json.loads(ran.stdout)["findings"]
    assert (finding["kind"], finding["stage"]) == ("compile-crash", "pass")
    reduced = (tmp_path / "bug" / "kernel.ttir").read_text()
    assert "tt.gather" in reduced
    assert "arith.muli" not in reduced
    assert cli("run", "bug/kernel.ttir").returncode == 1


def test_a_crash_without_a_message_is_named_once_it_is_reduced(cli, tmp_path):
    (tmp_path / "crash.ttir").write_text(BY_ZERO)
    (unreduced,) = json.loads(cli("run", "crash.ttir", "--json").stdout)["findings"]
    assert "-raw-" in unreduced["id"]
    (reduced,) = json.loads(cli("reduce", "crash.ttir", "--out", "bug", "--json").stdout)["findings"]
    assert "-raw-" not in reduced["id"]
    stored = cli("run", "crash.ttir", "--out", "results")
    assert (reduced["id"] in stored.stdout, "not triaged" in stored.stdout) == (True, False)


def test_ir_is_stored_only_on_request(cli, tmp_path):
    (tmp_path / "crash.ttir").write_text(GATHER)
    for out, flags in (("private", []), ("shared", ["--share-captured"])):
        assert cli("run", "crash.ttir", "--out", out, *flags).returncode == 1
        files = [path for path in (tmp_path / out).rglob("*") if path.is_file()]
        assert any(b"@lookup" in path.read_bytes() for path in files) == bool(flags)


def test_ir_that_compiles_passes_only_if_that_was_the_question(cli, tmp_path):
    (tmp_path / "fine.ttir").write_text(HARMLESS)
    assert cli("run", "fine.ttir").returncode == 3
    assert cli("run", "fine.ttir", "--backend", "cuda-compile").returncode == 0
    assert cli("reduce", "fine.ttir").returncode == 2


@pytest.mark.parametrize(("text", "reason"), [("", "has no tt.func"), (HARMLESS[:-12], "cannot read")])
def test_broken_ir_is_bad_input_and_no_finding(cli, tmp_path, text, reason):
    (tmp_path / "broken.ttgir").write_text(text)
    ran = cli("run", "broken.ttgir")
    assert ran.returncode == 2
    assert reason in ran.stderr
