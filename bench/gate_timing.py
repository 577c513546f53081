"""Counts how often a gate's timing is right, on a GPU with PyTorch.

Run as: PYTHON bench/gate_timing.py [--runs N] [--at-once N] TRIDIFF

Each run gates PYTHON against itself on the 20 kernels of gate_timing_kernels.py, twice: as they are, and with 15% more
work in one of them. The first gate should pass, and the second should fail and name that kernel alone.
"""

import argparse
import collections
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KERNELS = Path(__file__).with_name("gate_timing_kernels.py")


def gate(tridiff: str, jobs: int, slowed: str) -> tuple[str, float]:
    """What came of it, and its seconds."""
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        Path(out, "plant.sh").write_text(f"export SLOWED={slowed}\n")
        sides = ["--baseline", sys.executable, "--candidate", sys.executable, "--candidate-script", f"{out}/plant.sh"]
        options = [
            "--allow-same",
            "--known",
            "none",
            "--budget",
            "0.02s",
            "--jobs",
            str(jobs),
            "--json",
            "--out",
            f"{out}/gate",
        ]
        done = subprocess.run([tridiff, "gate", *sides, *options, KERNELS], capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    rows = json.loads(done.stdout)["own_kernels"]
    unusual = {row["kernel"]: (row["speed"], row["speed_remark"]) for row in rows if row["speed"] != "no-slower"}
    changes = [row["time_ratio"] - 1 for row in rows if row["time_ratio"] and slowed in ("", row["kernel"])]
    print(f"status {done.returncode}, largest change {max(changes, key=abs, default=0):+.1%}, {unusual}", flush=True)
    if slowed:
        is_right = done.returncode == 1 and [name for name in unusual if unusual[name][0] == "slower"] == [slowed]
    else:
        is_right = done.returncode == 0 and not unusual
    outcome = "right" if is_right else f"wrong, with status {done.returncode}"
    return f"{'one slower' if slowed else 'unchanged'}: {outcome}", time.monotonic() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--at-once", type=int, default=1, help="how many gates share the GPU")
    parser.add_argument("tridiff")
    given = parser.parse_args()
    plants = [name for run in range(given.runs) for name in ("", f"polynomial_{run % 4}")]
    share = max(len(os.sched_getaffinity(0)) // given.at_once, 1)
    with ThreadPoolExecutor(given.at_once) as pool:
        outcomes, seconds = zip(*pool.map(lambda name: gate(given.tridiff, share, name), plants), strict=True)
    for outcome, count in sorted(collections.Counter(outcomes).items()):
        print(f"{outcome}: {count} of {given.runs}")
    print(f"The median gate took {statistics.median(seconds):.1f} s.")
