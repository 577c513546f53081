"""What the machine does to a run is status 3, and never a finding."""

import importlib.util
import json
from pathlib import Path

import pytest

PTXAS = Path(importlib.util.find_spec("triton").origin).parent / "backends/nvidia/bin/ptxas"


@pytest.mark.parametrize(("signal", "status", "words"), [("KILL", 3, "killed by SIGKILL"), ("SEGV", 1, "ptxas")])
def test_a_killed_ptxas_is_no_finding_and_a_crashed_one_is(
    cli, cast_file, tmp_path, monkeypatch, signal, status, words
):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text(
        f'#!/bin/bash\nfor file; do [[ $file == *.ptx ]] && grep -q bf16 "$file" && kill -{signal} $$; done\n'
        f'exec "{PTXAS}" "$@"\n'
    )
    ptxas.chmod(0o755)
    monkeypatch.setenv("TRITON_PTXAS_PATH", str(ptxas))
    result = cli("run", cast_file(), "--backend", "cuda-compile", "--known", "none", "--jobs", 1, "--json")
    assert result.returncode == status, result.stdout + result.stderr
    assert words in (result.stderr if status == 3 else json.loads(result.stdout)["findings"][0]["title"])


def test_an_empty_tmpdir_is_unset_and_a_missing_one_is_named(cli, cast_file, monkeypatch):
    arguments = ("run", cast_file(), "--backend", "interpreter", "--known", "none", "--jobs", 1)
    monkeypatch.setenv("TMPDIR", "")
    assert cli(*arguments).returncode == 0
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    result = cli(*arguments)
    assert (result.returncode, "/no/such/folder" in result.stderr, "TMPDIR" in result.stderr) == (3, True, True)
