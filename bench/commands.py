"""Times each command and each Python call on a small and a large input, and prints a table in Markdown.

Run as: python bench/commands.py [SEED], with the Python beside which tridiff is installed.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tridiff

TRIDIFF = Path(sys.executable).with_name("tridiff")
FINDING = Path(__file__).resolve().parents[1] / "corpus" / "known" / "negative-other"
MANY = 200  # cases

Work = Callable[[], object]


def seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments: object) -> Work:
    def run() -> None:
        result = subprocess.run([TRIDIFF, *map(str, arguments)], capture_output=True, text=True, check=False)
        if result.returncode not in (0, 1):
            sys.exit(result.stdout + result.stderr)

    return run


def row(name: str, small: str, on_small: Work, large: str = "", on_large: Work | None = None) -> None:
    first = f"{small} | {seconds(on_small):.3g}"
    second = f"{large} | {seconds(on_large):.3g}" if on_large else " | "
    print(f"| `{name}` | {first} | {second} |", flush=True)


def time_commands(seed: int, files: list[Path]) -> None:
    def with_few_and_many(name: str, arguments: Callable[[int], list[object]]) -> None:
        row(name, "10 cases", command(*arguments(10)), f"{MANY} cases", command(*arguments(MANY)))

    python = sys.executable
    row("doctor", "this machine", command("doctor"))
    gen = ["gen", "--seed", seed, "--input-sets"]
    row("gen", "1 input set", command(*gen, 1), "32 input sets", command(*gen, 32))
    row("show", "a finding", command("show", FINDING), f"the largest of {MANY} cases", command("show", files[-1]))
    # These two come first, since they are the first to need probes of the known issues.
    row("run", "a finding, before any probe", command("run", FINDING))
    row("fuzz", "1 case, with the probes", command("fuzz", "--cases", 1, "--seed", seed, "--out", "first"))
    row("run", "a finding", command("run", FINDING), f"{MANY} cases", command("run", *files))
    with_few_and_many("fuzz", lambda n: ["fuzz", "--cases", n, "--seed", seed + n, "--out", f"fuzz-{n}"])
    row("reduce", "a finding", command("reduce", FINDING, "--out", "reduced"))
    row("adopt", "a finding", command("adopt", "reduced", "--into", "issues"))
    row("sweep", "`--op add`", command("sweep", "--op", "add"), "`--op compare`", command("sweep", "--op", "compare"))
    with_few_and_many("bundle", lambda n: ["bundle", "--cases", n, "--seed", seed, "--out", f"{n}.bundle"])
    with_few_and_many("run BUNDLE", lambda n: ["run", f"{n}.bundle", "--backend", "cuda-sim", "--out", f"ran-{n}"])
    gate = ["gate", "--baseline", python, "--candidate", python, "--allow-same", "--backend", "cuda-sim"]
    gate += ["--suite", "fresh", "--min-cases", "1"]
    with_few_and_many("gate", lambda n: [*gate, "--cases", n, "--seed", seed, "--out", f"gate-{n}"])
    with_few_and_many("merge", lambda n: ["merge", "first", f"fuzz-{n}", "--out", f"merged-{n}"])
    with_few_and_many("report", lambda n: ["report", f"fuzz-{n}"])
    row("conform", "`cuda-sim`", command("conform", "--backend", "cuda-sim"))


def time_python(seed: int, files: list[Path]) -> None:
    small, large = tridiff.load(FINDING), tridiff.load(files[-1])
    small.inputs()  # imports NumPy
    largest = f"the largest of {MANY} cases"
    row("import tridiff", "a new Python", lambda: subprocess.run([sys.executable, "-c", "import tridiff"], check=True))
    row(
        "generate()",
        "1 case",
        lambda: tridiff.generate(seed + 1),
        f"{MANY} cases",
        lambda: [tridiff.generate(seed + 1, index) for index in range(MANY)],
    )
    row("load()", "a finding", lambda: tridiff.load(FINDING), largest, lambda: tridiff.load(files[-1]))
    row("Case.expected()", "a finding", small.expected, largest, large.expected)
    row("run()", "a finding", lambda: tridiff.run(small), largest, lambda: tridiff.run(large))
    with tridiff.Runner() as runner:
        row("Runner.run()", "a finding", lambda: runner.run(small), largest, lambda: runner.run(large))
    row(
        "read_results()",
        "10 cases",
        lambda: tridiff.read_results("fuzz-10"),
        f"{MANY} cases",
        lambda: tridiff.read_results(f"fuzz-{MANY}"),
    )


def main() -> None:
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = folder
        files = [Path(f"case-{index}.json") for index in range(MANY)]
        for index, file in enumerate(files):
            tridiff.generate(seed, index).save(file)
        files.sort(key=lambda file: file.stat().st_size)
        print("| Command or call | Small input | Seconds | Large input | Seconds |\n|---|---|--:|---|--:|")
        time_commands(seed, files)
        time_python(seed, files)


if __name__ == "__main__":
    main()
