"""Campaigns that are killed, run out of disk, share a folder, or lose their device."""

import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

PREFIX = Path(sys.prefix)


def stored(out, query):
    if not (out / "results.db").exists():
        return []
    with contextlib.closing(sqlite3.connect(out / "results.db", timeout=60)) as database:
        with contextlib.suppress(sqlite3.OperationalError):  # it has no tables yet
            return database.execute(query).fetchall()
        return []


def cases_in(out):
    return sum(count for (count,) in stored(out, "SELECT cases FROM campaigns"))


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_a_campaign_that_is_killed_twenty_times_ends_as_an_undisturbed_one(night, undisturbed):
    chance = random.Random(1)
    out = night.folder / "out"
    kills = 0
    while kills < 20:
        shutil.rmtree(out, ignore_errors=True)  # if it ended too soon, it is tried again
        counts = [0]
        while kills < 20:
            process = night.start_fuzz("--out", "out", "--jobs", 2)
            if chance.random() < 0.8:
                process.stderr.readline()  # its workers have started
            time.sleep(chance.uniform(0, 0.6 + night.cases / 200))
            if chance.random() < 0.3:
                kill(set(night.processes()) - {process.pid})
                time.sleep(chance.uniform(0, 1))
            ending = chance.choice(["all", "all", signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            kill(night.processes()) if ending == "all" else process.send_signal(ending)
            process.communicate(timeout=60)
            night.wait_for(lambda: not night.processes())
            counts.append(cases_in(out))
            assert all((out / folder / "case.json").exists() for (folder,) in stored(out, "SELECT dir FROM findings"))
            if stored(out, "SELECT finished FROM campaigns") == [(1,)]:
                break
            kills += 1
        assert counts == sorted(counts)
        summary = night.fuzz("--out", "out", "--jobs", 2)
        assert night.essence(summary) == undisturbed
        night.assert_tidy("out", summary)
    assert night.fuzz("--out", "out") == summary
    assert "complete already" in night.errors


def test_a_killed_run_leaves_no_temporary_file_and_its_seed_is_taken_up(night):
    command = ["fuzz", "--backend", "interpreter", "--known", "none", "--triage-share", 0, "--jobs", 1, "--out", "out"]
    process = night.start(*command, "--time", "1h")
    night.wait_for(lambda: cases_in(night.folder / "out"))
    seed = process.stderr.readline().split("seed ")[1].split()[0]
    night.finish(night.start(*command, "--seed", seed), statuses=[3])
    assert "another run is working on this campaign" in night.errors
    beside = night.finish(night.start(*command, "--cases", 3))
    process.kill()
    process.communicate()
    night.wait_for(lambda: not night.processes() and not list(night.scratch.iterdir()))
    before = cases_in(night.folder / "out") - 3
    summary = night.finish(night.start(*command, "--time", "0.1s"))
    assert (summary["seed"], beside["cases"]) == (int(seed), 3)
    assert beside["seed"] != int(seed)
    assert f"after {before} case" in night.errors
    assert summary["cases"] >= before


# In a mount namespace of its own: fills the disk while the campaign runs, and makes room again.
FULL_DISK = """mkdir disk && mount -t tmpfs -o size=8m tmpfs disk || exit 99
[ $0 = scratch ] && export TMPDIR=$PWD/disk
"$@" --out disk/out & campaign=$!
until ls disk/out/findings/*/case.json >/dev/null 2>&1; do sleep 0.02; done
while kill -0 $campaign 2>/dev/null; do cat /dev/zero >>disk/ballast 2>/dev/null; sleep 0.02; done
wait $campaign; echo "status $?" >&2
rm disk/ballast; "$@" --out disk/out; cp -a disk kept"""


@pytest.mark.parametrize("holds", ["results", "scratch"])
def test_a_full_disk_ends_a_campaign_which_then_goes_on(night, undisturbed, holds):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("no mount namespace can be made here")
    summary = night.finish(night.start_fuzz("--jobs", 1, before=["unshare", "-rm", "sh", "-c", FULL_DISK, holds]))
    assert "status 3" in night.errors
    assert any(words in night.errors for words in ("No space left", "is full", "out of disk space")), night.errors
    (night.folder / "kept").rename(night.folder / "disk")
    assert night.essence(summary) == undisturbed
    night.assert_tidy("disk/out", summary)
    assert [path.name for path in (night.folder / "disk").iterdir()] == ["out"]


# Three GPUs, which interpret each kernel. After BREAK_AFTER launches, those in BROKEN fault, or change nothing.
RUNNER = """#!{python}
import os, sys
sys.path.insert(0, {folder!r})
from stand_in_runner import handle, interpret

gpu = int(os.environ["TRIDIFF_WORKER"]) % 3

def on_gpu(channel, request, payload):
    with open("launches", "a") as log:
        log.write(str(gpu))
    if os.path.getsize("launches") <= int(os.environ["BREAK_AFTER"]) or str(gpu) not in os.environ["BROKEN"]:
        return handle(channel, request, payload)
    if os.environ["HOW"] == "faults":
        raise RuntimeError("CUDA_ERROR_LAUNCH_FAILED: unspecified launch failure")
    for _ in request["scalars"]:
        channel.send("ran", bytes(payload[: request["image_size"]]))
    return True

interpret.serve(on_gpu, name="stand-in", capability=90, driver="no driver", gpu=f"GPU {{gpu}}", devices=3)
"""


@pytest.mark.parametrize(
    ("broken", "how", "message"),
    [("2", "faults", "GPU 2 failed its self-test"), ("012", "idles", "and now fails it")],
)
def test_all_gpus_are_used_and_one_that_stops_answering_ends_the_run(tmp_path, broken, how, message):
    (tmp_path / "bin").mkdir()
    shutil.copy(PREFIX / "bin" / "tridiff", tmp_path / "bin")
    (tmp_path / "share").symlink_to(PREFIX / "share")
    runner = tmp_path / "bin" / "tridiff-cuda-runner"
    runner.write_text(RUNNER.format(python=sys.executable, folder=str(Path(__file__).parents[1] / "gate")))
    runner.chmod(0o755)
    command = [
        tmp_path / "bin" / "tridiff",
        "fuzz",
        "--toolchain",
        sys.executable,
        "--backend",
        "cuda",
        "--known",
        "none",
    ]
    command += ["--seed", "1", "--cases", "100", "--input-sets", "1", "--jobs", "1", "--triage-share", "0"]
    environment = dict(os.environ, BREAK_AFTER="5", BROKEN=broken, HOW=how)
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert (result.returncode, message in result.stderr) == (3, True), result.stderr
    assert set((tmp_path / "launches").read_text()) == set("012")
    findings = stored(tmp_path / "tridiff-out", "SELECT title FROM findings WHERE kind != 'compile-crash'")
    assert len(findings) <= 3, json.dumps(findings)
