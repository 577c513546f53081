"""Runs a campaign, and prints the peak memory of tridiff and of its workers in each period of that many seconds.

Run as: python bench/memory.py SECONDS TRIDIFF fuzz --out DIR ...
"""

import contextlib
import sqlite3
import subprocess
import sys
import time
from pathlib import Path


def resident_mib(pid: int) -> float:
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    return 0


def descendants(pid: int) -> list[int]:
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def cases_in(out: Path) -> int:
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(out / "results.db")) as database:
        return int(database.execute("SELECT total(cases) FROM campaigns").fetchone()[0])
    return 0


def main() -> None:
    period, command = float(sys.argv[1]), sys.argv[2:]
    out = Path(command[command.index("--out") + 1])
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as campaign:
        while campaign.poll() is None:
            own = worker = 0.0
            end = time.monotonic() + period
            while campaign.poll() is None and time.monotonic() < end:
                with contextlib.suppress(OSError):
                    own = max(own, resident_mib(campaign.pid))
                    worker = max([worker, *map(resident_mib, descendants(campaign.pid))])
                time.sleep(0.5)
            with contextlib.suppress(OSError):  # a file may be replaced meanwhile
                disk = sum(path.stat().st_size for path in out.rglob("*")) / 2**20
                sizes = f"tridiff {own:.0f}, largest worker {worker:.0f}, results {disk:.1f}"
                print(f"MiB after {time.monotonic() - start:.0f} s and {cases_in(out)} cases: {sizes}", flush=True)


if __name__ == "__main__":
    main()
