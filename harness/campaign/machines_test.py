"""One campaign as shards, and on a Dask cluster of this machine."""

import contextlib
import importlib.util
import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest


def test_merged_shards_give_the_findings_of_one_run(night, undisturbed):
    shards = [f"shard-{i}" for i in range(1, 5)]
    runs = [night.start_fuzz("--shard", f"{i}/4", "--out", f"shard-{i}", "--jobs", 1) for i in range(1, 5)]
    apart = [night.finish(run) for run in runs]
    assert [summary["cases"] for summary in apart] == [night.cases // 4] * 4

    # Without the toolchain, and with a shard given twice and one still to come.
    shutil.copytree(night.folder / "shard-1", night.folder / "copy")
    early = night.finish(night.start("merge", *shards[:3], "copy", "--out", "all", "--toolchain", "/bin/false"))
    assert "joined by their ids alone" in night.errors
    assert "Of 4 shards, only 1, 2, 3 came in." in early["obstacles"]
    assert early["cases"] == 3 * night.cases // 4
    assert {f["id"] for f in early["findings"]} == {f["id"] for summary in apart[:3] for f in summary["findings"]}

    merged = night.finish(night.start("merge", *shards, "--out", "all"), statuses=[1])
    assert night.essence(merged) == undisturbed
    night.assert_tidy("all", merged)
    assert night.finish(night.start("merge", *shards, "all", "--out", "all")) == merged


def test_a_stopped_shard_can_go_on_after_a_merge_in_its_own_folder(night):
    def shard(i):
        return night.fuzz("--shard", f"{i}/2", "--out", "both", "--jobs", 1, "--triage-share", 0)

    shard(1), shard(2)
    with contextlib.closing(sqlite3.connect(night.folder / "both" / "results.db")) as database, database:
        database.execute("UPDATE campaigns SET finished = 0 WHERE id = 2")
    assert night.finish(night.start("merge", "both", "--out", "both"))["cases"] == night.cases
    shard(2)
    assert "This continues" in night.errors
    assert night.finish(night.start("merge", "both", "--out", "both"))["cases"] == night.cases
    assert "not complete" not in night.errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fuzz", "--shard", "0/4"], "--shard takes I/N"),
        (["fuzz", "--shard", "5/4"], "--shard takes I/N"),
        (["fuzz", "--shard", "2"], "--shard takes I/N"),
        (["fuzz", "--shard", "2/2", "--cases", "1", "--backend", "interpreter"], "none of the 1 case"),
        (["merge", "nowhere"], "nowhere holds no results"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, arguments, message):
    result = cli(*arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def dask(night):
    """Starts a scheduler on loopback. Gives its address, and a function that starts a worker."""
    if importlib.util.find_spec("distributed") is None:
        pytest.skip("Dask is not installed")
    started = []

    def start(kind, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json", *arguments]
        environment = night.environment | {"DASK_TEMPORARY_DIRECTORY": str(night.folder)}
        started.append(subprocess.Popen(command, cwd=night.folder, env=environment, stderr=subprocess.DEVNULL))
        return started[-1]

    def address():
        with contextlib.suppress(OSError, ValueError):
            return json.loads((night.folder / "scheduler.json").read_text())["address"]

    try:
        start("scheduler", "--port", "0")
        yield night.wait_for(address), lambda *more: start("worker", "--no-nanny", "--nthreads", "1", *more)
    finally:
        for process in started:
            process.kill()
            process.wait()


def servers_of(worker):
    with contextlib.suppress(OSError):
        return [pid for path in Path(f"/proc/{worker.pid}/task").glob("*/children") for pid in path.read_text().split()]


def test_a_cluster_that_loses_a_worker_gives_the_findings_of_one_run(night, undisturbed, dask):
    address, start_worker = dask
    lost = start_worker()
    night.finish(night.start("fuzz", "--scheduler", address, "--backend", "cuda"), statuses=[3])
    assert "no worker has a GPU" in night.errors

    campaign = night.start_fuzz("--scheduler", address, "--out", "out")
    night.wait_for(lambda: list(night.folder.glob("out/findings/*/case.json")))
    lost.kill()
    with contextlib.closing(sqlite3.connect(night.folder / "out" / "results.db", timeout=60)) as database:
        assert database.execute("SELECT finished FROM campaigns").fetchall() == [(0,)]
    spare = start_worker("--resources", "GPU=1")
    summary = night.finish(campaign)
    assert night.essence(summary) == undisturbed
    assert servers_of(spare) == []
    assert list(night.scratch.glob("tridiff-*")) == []
