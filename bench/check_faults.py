"""Plants faults in the PTX of a script's kernels, and counts those that `tridiff check` catches in the simulator.

Run as: PYTHON bench/check_faults.py [--faults N] [--seed N] TRIDIFF SCRIPT-OR--m-MODULE ...

The first launch of each compiled kernel is made as it is. If that is right, it is made again from the same inputs for
each fault, which is a change to one random instruction. A fault counts if the tensors then end with other bytes.
"""

import argparse
import collections
import copy
import ctypes
import importlib
import random
import re
import runpy
import subprocess
import sys
from collections.abc import Callable
from typing import Any

INSTRUCTION = re.compile(r"(?m)^[ \t]*(?:@!?%p\d+ )?[a-z][\w.:]*\s+[^;\n]*;")
REGISTER = re.compile(r"(%[a-z]+)\d+\b")
# A pattern within an instruction, and what takes its place.
EDITS = [
    *(
        (rf"\b{old}(?=\.)", new)
        for old, new in (("add", "sub"), ("sub", "add"), ("min", "max"), ("max", "min"), ("and", "or"), ("or", "and"))
    ),
    (r"\bxor(?=\.)", "or"),
    (r"\bmul(?:\.lo)?(?=\.[fs]\d)", "add"),
    (r"(?<=setp\.)([lg])t\b", r"\1e"),
    (r"(?<=setp\.)eq\b", "ne"),
    (r"\b(shr|div|rem|min|max)\.s", r"\1.u"),
    (r"(?<=cvt\.)rn\b", "rz"),
    (r"^\s*(@\S+ )?(st|atom|red|bar)\..*", ""),
]


def variants(instruction: str, before: str) -> list[str]:
    """With another opcode, another literal, or a register that was used shortly before in place of its last one."""
    found = [re.sub(pattern, new, instruction, count=1) for pattern, new in EDITS]
    found.append(re.sub(r"(?<=, )-?\d+(?=[,;])", lambda number: str(int(number[0]) + 1), instruction, count=1))
    registers = list(REGISTER.finditer(instruction))
    if len(registers) > 1:
        last = registers[-1]
        others = [each[0] for each in REGISTER.finditer(before) if each[1] == last[1] and each[0] != last[0]]
        found += [instruction[: last.start()] + other + instruction[last.end() :] for other in others[-1:]]
    return [each for each in found if each != instruction]


def plant(ptx: str, chooser: random.Random) -> tuple[str, str]:
    """The changed PTX, and the change in words."""
    sites = list(INSTRUCTION.finditer(ptx))
    for site in chooser.sample(sites, len(sites)):
        if choices := variants(site[0], ptx[max(site.start() - 400, 0) : site.start()]):
            new = chooser.choice(choices)
            return ptx[: site.start()] + new + ptx[site.end() :], " ".join(f"{site[0]} -> {new}".split())
    return ptx, "no change"


def largest_distance(before: bytes, after: bytes, size: int) -> int:
    """Between two elements of this many bytes, taken as integers."""

    def element(data: bytes, at: int) -> int:
        return int.from_bytes(data[at : at + size], "little")

    return max((abs(element(before, at) - element(after, at)) for at in range(0, len(before), size)), default=0)


class Planter:
    """Stands in for the method through which the hooks hand a launch to tridiff."""

    def __init__(self, judge: Any, faults: int, seed: int) -> None:
        self.counts = collections.Counter[str]()
        self._launch, self._faults, self._chooser = judge.launch, faults, random.Random(seed)
        self._judge = judge
        self._seen: set[str] = set()
        self._said: list[dict[str, Any]] = []
        judge.listeners.append(self._said.append)
        judge.launch = self

    def __call__(self, compiled: Any, values: tuple[Any, ...], really: Callable[[], object]) -> None:
        if compiled.hash in self._seen or self._judge.context.is_timed:
            self._launch(compiled, values, really)
            return
        self._seen.add(compiled.hash)
        described = importlib.import_module("tridiff_describe").Launch(compiled, values)
        storages = described.storages
        sizes = [each["element_bytes"] for each in described.arguments if "allocation" in each]

        def contents() -> list[bytes]:
            return [each.read(each.start, each.size) for each in storages]

        def restore(saved: list[bytes]) -> None:
            for storage, data in zip(storages, saved, strict=True):
                ctypes.memmove(storage.start, data, len(data))

        def answer(kernel: Any) -> dict[str, Any]:
            self._said.clear()
            self._launch(kernel, values, really)
            return self._said[-1] if self._said else {"verdict": "none"}

        inputs = contents()
        is_right = answer(compiled)["verdict"] == "right"
        outputs = contents()
        self.counts["kernels" if is_right else "kernels left out, since they are not right without a fault"] += 1
        for number in range(self._faults if is_right else 0):
            restore(inputs)
            ptx, change = plant(compiled.asm["ptx"], self._chooser)
            faulty = copy.copy(compiled)
            vars(faulty).update(hash=f"{compiled.hash}-{number}", asm=dict(compiled.asm, ptx=ptx), module=None)
            said = answer(faulty)
            if "the simulator does not run" in said["reason"]:
                self.counts["faults that are not valid PTX"] += 1
            elif contents() == outputs:
                self.counts["faults that leave the output as it is"] += 1
            else:
                self.counts[f"faults that change the output, with the verdict {said['verdict']}"] += 1
                if said["verdict"] != "compiler":
                    distance = max(map(largest_distance, outputs, contents(), sizes))
                    facts = f"{compiled.name}: {change} (off by up to {distance} in the last place)"
                    print(f"{said['verdict']}: {facts} {said['reason']}", file=sys.__stderr__)
        restore(outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1, help="for each kernel")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("tridiff")
    parser.add_argument("script", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    command = [options.tridiff, "check", "--listen", "--arch", "sm_90"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout is not None
        sys.path.append(server.stdout.readline().strip())
        judge = importlib.import_module("tridiff_check").install(server.stdout.readline().strip())
        planter = Planter(judge, options.faults, options.seed)
        is_module = options.script[0] == "-m"
        sys.argv = options.script[is_module:]
        try:
            (runpy.run_module if is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
        finally:
            for what, count in sorted(planter.counts.items()):
                print(f"{count:5} {what}")


if __name__ == "__main__":
    main()
