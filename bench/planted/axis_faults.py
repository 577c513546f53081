"""A small axis analysis, of which one rule at a time can be made too strong.

What it then infers beyond the sound analysis is written on the ops as hints, which Triton's own analysis believes.
"""

import re
from enum import Enum
from math import gcd
from typing import NamedTuple
from weakref import WeakKeyDictionary

from generic_ir import Module, Op, shape_of, split_list

_LARGEST = 1 << 30
_HINTS = ("tt.contiguity", "tt.divisibility", "tt.constancy")
_CASTS = ("arith.extsi", "arith.extui", "arith.trunci")
_ACCESSES = ("tt.load", "tt.store", "tt.atomic_rmw")
_UNIFORM = ("arith.andi", "arith.ori", "arith.xori", "arith.shrsi", "arith.shrui")
_EXTREMES = ("arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui")
# The predicates of arith.cmpi: slt, sge, ult and uge, and then sle, sgt, ule and ugt.
_BELOW, _ABOVE = (2, 5, 6, 9), (3, 4, 7, 8)


class Slip(Enum):
    """Each has the fault's name, and the op without which it cannot matter."""

    SUB = ("contiguity of a difference forgets that a subtracted range descends", "arith.subi")
    CMP = ("constancy of a comparison forgets on which side of the bound equality falls", "arith.cmpi")
    DIV = ("constancy of a quotient forgets the alignment of the dividend", "arith.div")
    SELECT = ("contiguity of a select forgets the constancy of its condition", "arith.select")
    MUL = ("divisibility of a product forgets that only the start of a range is aligned", "arith.muli")
    LOAD = ("constancy of a load forgets its mask", "tt.load")
    INDUCTION = ("divisibility of an induction variable forgets the lower bound", "scf.for")


class Axis(NamedTuple):
    contiguity: int = 1
    divisibility: int = 1
    constancy: int = 1

    def every(self, run: int, unit: int = 1) -> int:
        """The divisibility of every run-th element, where neighbours in a contiguous run are `unit` apart."""
        return self.divisibility if run >= self.contiguity else gcd(self.divisibility, run * unit)


Facts = tuple[Axis, ...]


def _unit(type_: str) -> int:
    found = re.search(r"!tt\.ptr<[a-z]+(\d+)", type_)
    return max(1, int(found[1]) // 8) if found else 1


def _either(a: Axis, b: Axis, unit: int, limit: int = _LARGEST) -> Axis:
    run = gcd(a.contiguity, b.contiguity, limit)
    return Axis(run, gcd(a.every(run, unit), b.every(run, unit)), gcd(a.constancy, b.constancy))


class Analysis:
    def __init__(self, module: Module, slip: Slip | None) -> None:
        self.module, self.slip = module, slip
        self.facts: dict[str, Facts] = {}
        # Only the ops in here may be given hints.
        self.elementwise: dict[str, Op] = {}
        for function in module.ops("tt.func"):
            found = re.search(r"arg_attrs = \[(.*?)\]", function.properties)
            for arg, attributes in zip(function.body.args, split_list(found[1]) if found else (), strict=False):
                self.facts[arg] = self._hinted(self.of(arg), attributes)
            self._visit_regions(function)

    def of(self, value: str) -> Facts:
        return self.facts.get(value) or (Axis(),) * len(self._shape(value))

    def _shape(self, value: str) -> list[int]:
        return shape_of(self.module.types[value]) or [1]

    def _joined(self, a: str, b: str) -> Facts:
        unit = _unit(self.module.types[a])
        return tuple(_either(x, y, unit) for x, y in zip(self.of(a), self.of(b), strict=False))

    @staticmethod
    def _hinted(facts: Facts, attributes: str) -> Facts:
        for key, text in re.findall(r"tt\.(contiguity|divisibility|constancy) = (?:dense<\[?)?([\d, ]+)", attributes):
            numbers = [gcd(int(each), _LARGEST) for each in re.findall(r"\d+", text)]
            facts = tuple(axis._replace(**{key: numbers[i % len(numbers)]}) for i, axis in enumerate(facts))
        return facts

    def _visit_regions(self, owner: Op) -> None:
        for op in (op for region in owner.regions for block in region for op in block.ops):
            if op.name == "scf.for":
                self._visit_loop(op)
            elif op.regions:
                self._visit_regions(op)
                if op.name == "scf.if" and op.results:
                    then, otherwise = (region[0].ops[-1].operands for region in op.regions)
                    self.facts.update(zip(op.results, map(self._joined, then, otherwise), strict=True))
            elif len(op.results) == 1:
                facts = self._structural(op) or self._elementwise(op)
                self.facts[op.results[0]] = self._hinted(facts, op.attributes) if op.attributes else facts

    def _visit_loop(self, loop: Op) -> None:
        index, *carried = loop.body.args
        lower, _, step = (self.of(value)[0].divisibility for value in loop.operands[:3])
        self.facts[index] = (Axis(1, step if self.slip is Slip.INDUCTION else gcd(lower, step)),)
        state = [self.of(value) for value in loop.operands[3:]]
        while True:
            self.facts.update(zip(carried, state, strict=True))
            self._visit_regions(loop)
            previous, state = state, list(map(self._joined, carried, loop.body.ops[-1].operands))
            if state == previous:
                break
        self.facts.update(zip(loop.results, state, strict=True))

    def _structural(self, op: Op) -> Facts | None:
        shape = self._shape(op.results[0])
        if op.name == "arith.constant":
            return tuple(Axis(1, self._constant_divisor(op.results[0]), size) for size in shape)
        if op.name == "tt.make_range":
            return (Axis(shape[0], gcd(op.number("start"), _LARGEST)),)
        source = self.of(op.operands[0]) if op.operands else ()
        if op.name == "tt.splat":
            return tuple(Axis(1, source[0].divisibility, size) for size in shape)
        if op.name == "tt.expand_dims":
            at, unit = op.number("axis"), _unit(self.module.types[op.results[0]])
            added = Axis(1, gcd(*(axis.every(1, unit) for axis in source)))
            return (*source[:at], added, *source[at:])[: len(shape)]
        if op.name == "tt.broadcast":
            sizes = zip(source, self._shape(op.operands[0]), shape, strict=True)
            return tuple(axis if old == new else Axis(1, axis.divisibility, new) for axis, old, new in sizes)
        if op.name == "tt.trans":
            return tuple(source[i] for i in op.numbers("order"))
        return source if op.name in _CASTS else None

    def _constant_divisor(self, value: str) -> int:
        number = self.module.integer(value)
        return 1 if number is None else gcd(number, _LARGEST)

    def _elementwise(self, op: Op) -> Facts:
        shape = self._shape(op.results[0])
        if len(op.operands) + (op.name == "tt.load") < 2 or not op.name.startswith(("arith.", "tt.addptr", "tt.load")):
            return (Axis(),) * len(shape)
        self.elementwise[op.results[0]] = op
        uniform = tuple(Axis(1, 1, size) for size in shape)
        operands = [self.of(value) if self._shape(value) == shape else uniform for value in op.operands]
        return tuple(self._rule(op, size, *axes) for size, *axes in zip(shape, *operands, strict=True))

    def _rule(self, op: Op, size: int, *axes: Axis) -> Axis:
        name, slip = op.name, self.slip
        constancy = gcd(*(axis.constancy for axis in axes))
        if name == "tt.load":
            return Axis(1, 1, gcd(*(axis.constancy for axis in axes[:: 2 if slip is Slip.LOAD else 1])))
        a, b = axes[-2:]
        unit = _unit(self.module.types[op.results[0]])
        if name == "arith.select":
            limit = _LARGEST if slip is Slip.SELECT else axes[0].constancy
            return _either(a, b, unit, limit)._replace(constancy=constancy)
        if name in ("arith.addi", "arith.subi", "tt.addptr"):
            run = gcd(a.contiguity, b.constancy)
            if name != "arith.subi" or slip is Slip.SUB:
                run = max(run, gcd(a.constancy, b.contiguity))
            return Axis(run, gcd(a.every(run, unit), b.every(run) * unit), constancy)
        if name == "arith.muli":
            product = a.divisibility * b.divisibility if slip is Slip.MUL else a.every(1) * b.every(1)
            return Axis(1, min(product, _LARGEST), constancy)
        if name == "arith.shli":
            shift = min(max(self.module.integer(op.operands[1]) or 0, 0), 30)
            return Axis(1, min(a.every(1) << shift, _LARGEST), constancy)
        if name == "arith.cmpi":
            for range_, bound, exact in ((a, b, _BELOW), (b, a, _ABOVE)):
                if bound.constancy == size and op.number("predicate") in (
                    _BELOW + _ABOVE if slip is Slip.CMP else exact
                ):
                    constancy = max(constancy, gcd(range_.contiguity, range_.divisibility, bound.divisibility))
            return Axis(1, 1, constancy)
        by_uniform = a.contiguity == size == b.constancy
        if name in ("arith.divsi", "arith.divui"):
            run = gcd(size, b.divisibility, 0 if slip is Slip.DIV else a.divisibility) if by_uniform else 1
            return Axis(1, 1, max(constancy, run))
        if name in ("arith.remsi", "arith.remui"):
            run = gcd(size, a.divisibility, b.divisibility) if by_uniform else 1
            return Axis(run, gcd(a.every(run), b.every(1)), constancy)
        if name in _EXTREMES:
            return _either(a, b, unit)
        return Axis(1, 1, constancy if name in _UNIFORM else 1)

    def vector_widths(self, pointer: str) -> list[int]:
        unit = _unit(self.module.types[pointer])
        return [max(1, min(axis.contiguity, min(axis.divisibility, 16) // unit)) for axis in self.of(pointer)]


_SOUND: WeakKeyDictionary[Module, tuple[dict[str, Facts], dict[str, list[int]]]] = WeakKeyDictionary()


def plant_hints(slip: Slip, module: Module) -> None:
    """Changes nothing unless the slip widens a memory access, or lets a thread reuse a value for its neighbours."""
    if module not in _SOUND:
        analysis = Analysis(module, None)
        pointers = [op.operands[0] for op in module.ops(*_ACCESSES)]
        _SOUND[module] = analysis.facts, {pointer: analysis.vector_widths(pointer) for pointer in pointers}
    sound, widths = _SOUND[module]
    weakened = Analysis(module, slip)
    differing = {value: op for value, op in weakened.elementwise.items() if weakened.of(value) != sound[value]}
    widens = any(
        new > old
        for pointer in (widths if differing else ())
        for new, old in zip(weakened.vector_widths(pointer), widths[pointer], strict=True)
    )
    reuses = any(
        new.constancy > old.constancy
        for value in differing
        for new, old in zip(weakened.of(value), sound[value], strict=True)
    )
    for value, op in differing.items() if widens or reuses else ():
        facts = weakened.of(value)
        kept = [each for each in split_list(op.attributes[2:-1]) if not each.startswith(_HINTS)]
        # The three go together, since a divisibility speaks of the starts of contiguous runs.
        hints = [
            f"{hint} = dense<{list(numbers)}> : tensor<{len(facts)}xi32>"
            for hint, numbers in zip(_HINTS, zip(*facts, strict=True), strict=True)
        ]
        op.attributes = f" {{{', '.join(kept + hints)}}}"
        module.changed = True
