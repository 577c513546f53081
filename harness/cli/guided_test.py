"""Guided campaigns, end to end on Triton 3.6.0."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

GUIDED = ["fuzz", "--guided", "--backend", "cuda-compile", "--known", "none", "--triage-share", "0"]
GUIDED += ["--jobs", "1", "--input-sets", "1", "--json"]


def summary_of(result):
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def test_a_corpus_lasts_from_one_campaign_to_the_next(cli, tmp_path):
    first = summary_of(cli(*GUIDED, "--seed", 1, "--cases", 16))
    assert (first["cases"], first["invalid"]) == (16, 0)
    stored = [json.loads(file.read_text())["features"] for file in (tmp_path / "tridiff-out" / "corpus").iterdir()]
    features = set().union(*stored)
    assert 0 < len(stored) == first["corpus"] <= first["compiled"]
    assert len(features) == first["features"]
    assert first["reached"].keys() == {"wgmma", "async_copy", "tma", "vector_load", "layout_conversion"}
    assert {f"reached {path}" for path, count in first["reached"].items() if count} == {
        feature for feature in features if feature.startswith("reached ")
    }

    second = summary_of(cli(*GUIDED, "--seed", 2, "--cases", 2, "--out", "other", "--corpus", "tridiff-out/corpus"))
    stored = [json.loads(file.read_text())["features"] for file in (tmp_path / "tridiff-out" / "corpus").iterdir()]
    assert second["corpus"] == len(stored)
    assert set().union(*stored) >= features


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--corpus", "c"], 2, "add --guided"),
        (["--guided", "--backend", "interpreter"], 2, "add --backend cuda"),
        (["--guided", "--backend", "cuda-compile", "--corpus", "file"], 3, "cannot keep a corpus in file"),
    ],
)
def test_what_cannot_be_guided_is_refused(cli, tmp_path, options, status, message):
    (tmp_path / "file").touch()
    result = cli("fuzz", "--known", "none", "--cases", 1, *options)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr


def guides_in(scratch):
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_ours = f"TMPDIR={scratch}".encode() in (process / "environ").read_bytes()
            if is_ours and (process / "comm").read_text() == "tridiff-guide\n":
                found.add(int(process.name))
    return found


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@pytest.mark.parametrize(("mishap", "ending"), [(signal.SIGSEGV, signal.SIGINT), (signal.SIGSTOP, signal.SIGKILL)])
def test_libfuzzer_is_replaced_and_does_not_outlive_the_campaign(tmp_path, mishap, ending):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [Path(sys.executable).with_name("tridiff"), *GUIDED, "--seed", "1", "--profile", "fp8"]
    with subprocess.Popen(command, cwd=tmp_path, env=dict(os.environ, TMPDIR=str(scratch))) as process:
        try:
            (lost,) = wait_for(lambda: guides_in(scratch))
            # By the time of the next find it has started up.
            inputs = set(tmp_path.glob("tridiff-out/corpus/*.input"))
            wait_for(lambda: set(tmp_path.glob("tridiff-out/corpus/*.input")) - inputs)
            os.kill(lost, mishap)
            wait_for(lambda: guides_in(scratch) - {lost})
            process.send_signal(ending)
            process.wait(timeout=60)
        finally:
            process.kill()
    wait_for(lambda: not guides_in(scratch))
    assert {path.name for path in tmp_path.iterdir()} == {"scratch", "tridiff-out"}
    assert ending == signal.SIGKILL or list(scratch.iterdir()) == []
