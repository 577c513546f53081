"""Runs a campaign, and prints the peak memory of tridiff and of its workers after a tenth of its cases and after all.

Run as: python bench/memory.py TRIDIFF fuzz --cases N --out DIR ...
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
    command = sys.argv[1:]
    cases, out = int(command[command.index("--cases") + 1]), Path(command[command.index("--out") + 1])
    marks = [cases // 10, cases]
    own = worker = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as campaign:
        while marks:
            has_ended = campaign.poll() is not None
            with contextlib.suppress(OSError):
                own = max(own, resident_mib(campaign.pid))
                worker = max([worker, *map(resident_mib, descendants(campaign.pid))])
            if has_ended or (len(marks) > 1 and cases_in(out) >= marks[0]):
                disk = sum(path.stat().st_size for path in out.rglob("*")) / 2**20
                sizes = f"tridiff {own:.0f}, largest worker {worker:.0f}, results {disk:.1f}"
                print(f"MiB after {cases_in(out)} cases: {sizes}")
                marks.pop(0)
            time.sleep(0.5)


if __name__ == "__main__":
    main()
