"""A reader and a writer for MLIR's generic form, in which each op has a line and each value a name of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_HEAD = re.compile(r'\s*(?:(%\w+)(?::(\d+))? = )?"([\w.]+)"\(([^)]*)\)(.*)')
_PROPERTIES = re.compile(r'(?:\[[^]]*\])?(?: <\{(?:"[^"]*"|[^"])*?\}>)?')
_SHAPE = re.compile(r"tensor<((?:\d+x)*)(.*)>")
_VIEWS = "splat broadcast expand_dims reshape trans make_range addptr bitcast fp_to_fp join split cat gather"
_OTHER_PURE = "get_program_id get_num_programs dot mulhiui clampf precise_sqrt precise_divf reduce scan"
_PURE = {f"tt.{name}" for name in f"{_VIEWS} {_OTHER_PURE} reduce.return scan.return".split()}


@dataclass(eq=False)
class Block:
    label: str = ""
    args: list[str] = field(default_factory=list)
    ops: list["Op"] = field(default_factory=list)
    owner: "Op | None" = None


@dataclass(eq=False)
class Op:
    name: str
    operands: list[str]
    results: list[str]
    block: Block
    properties: str = ""
    attributes: str = ""
    regions: list[list[Block]] = field(default_factory=list)

    @property
    def body(self) -> Block:
        return self.regions[0][0]

    def number(self, key: str) -> int:
        found = re.search(rf"\b{key} = (-?\d+)", self.properties)
        return int(found[1]) if found else 0

    def numbers(self, key: str) -> list[int]:
        found = re.search(rf"\b{key} = array<i32: ([^>]*)>", self.properties)
        return [int(each) for each in found[1].split(",")] if found else []

    def nested(self) -> Iterator["Op"]:
        for region in self.regions:
            for block in region:
                for op in block.ops:
                    yield op
                    if op.regions:
                        yield from op.nested()

    def is_pure(self) -> bool:
        """An op that is not known to leave memory alone counts as touching it."""
        return all(op.name in _PURE or op.name.startswith(("arith.", "math.", "scf.")) for op in (self, *self.nested()))

    def may_write(self) -> bool:
        return not all(op.regions or op.name == "tt.load" or op.is_pure() for op in (self, *self.nested()))


def shape_of(type_: str) -> list[int]:
    found = _SHAPE.match(type_)
    return [int(size) for size in found[1].split("x")[:-1]] if found else []


def element_of(type_: str) -> str:
    found = _SHAPE.match(type_)
    return found[2] if found else type_


def with_element(type_: str, element: str) -> str:
    found = _SHAPE.match(type_)
    return f"tensor<{found[1]}{element}>" if found else element


def split_list(text: str) -> list[str]:
    """Splits at the commas that no brackets enclose."""
    parts: list[str] = []
    for piece in text.split(", ") if text else ():
        if parts and sum(map(parts[-1].count, "<[{")) > sum(map(parts[-1].count, ">]}")):
            parts[-1] += f", {piece}"
        else:
            parts.append(piece)
    return parts


class Module:
    """The editing methods set `changed`, and so must whoever edits an op directly."""

    def __init__(self, text: str) -> None:
        self.types: dict[str, str] = {}
        self.definitions: dict[str, Op] = {}
        self.top = Block()
        self.aliases: list[str] = []
        self.changed = False
        self._read(text)

    def _read(self, text: str) -> None:
        block = self.top
        for line in map(str.strip, text.split("\n")):
            owner = block.owner
            if head := _HEAD.match(line):
                result, count, name, operands, rest = head.groups()
                results = [f"{result}#{i}" for i in range(int(count))] if count else [result] if result else []
                op = Op(name, operands.split(", ") if operands else [], results, block)
                block.ops.append(op)
                self.definitions.update(dict.fromkeys(results, op))
                if rest.endswith(" ({"):
                    op.properties = rest.removesuffix(" ({")
                    block = Block(owner=op)
                    op.regions.append([block])
                else:
                    end = found.end() if (found := _PROPERTIES.match(rest)) else 0
                    op.properties = rest[:end]
                    self._read_tail(op, rest[end:])
            elif owner is None:
                self.aliases.append(line)
            elif line.startswith("^"):
                if block.label or block.ops:
                    block = Block(owner=owner)
                    owner.regions[-1].append(block)
                block.label = line.partition("  //")[0]
                args = dict(arg.split(": ", 1) for arg in split_list(block.label.partition("(")[2][:-2]))
                block.args = list(args)
                self.types.update(args)
            elif line == "}, {":
                block = Block(owner=owner)
                owner.regions.append([block])
            elif line.startswith("})"):
                self._read_tail(owner, line[2:])
                block = owner.block

    def _read_tail(self, op: Op, tail: str) -> None:
        op.attributes, _, signature = tail.rpartition(" : (")
        types = signature.rpartition(") -> ")[2].removeprefix("(").removesuffix(")")
        self.types.update(zip(op.results, [types] if len(op.results) == 1 else split_list(types), strict=True))

    def text(self) -> str:
        return "\n".join([*filter(None, self.aliases), *self._lines(self.top), ""])

    def _lines(self, block: Block) -> Iterator[str]:
        if block.label:
            yield block.label
        for op in block.ops:
            count = f":{len(op.results)}" if len(op.results) > 1 else ""
            results = f"{op.results[0].partition('#')[0]}{count} = " if op.results else ""
            head = f'{results}"{op.name}"({", ".join(op.operands)}){op.properties}'
            taken, given = (", ".join(self.types[value] for value in values) for values in (op.operands, op.results))
            for i, region in enumerate(op.regions):
                yield "}, {" if i else f"{head} ({{"
                for inner in region:
                    yield from self._lines(inner)
            yield f"{'})' if op.regions else head}{op.attributes} : ({taken}) -> ({given})"

    def ops(self, *names: str) -> list[Op]:
        """The ops of these names, or all of them, in the order of the text."""
        return [op for top in self.top.ops for op in top.nested() if not names or op.name in names]

    def made_by(self, value: str, *names: str) -> Op | None:
        op = self.definitions.get(value)
        return op if op and op.name in names else None

    def users(self, value: str) -> list[Op]:
        return [op for op in self.ops() for operand in op.operands if operand == value]

    def literal(self, value: str) -> str:
        """How a scalar or uniform constant is spelled; empty for any other value."""
        op = self.made_by(value, "arith.constant")
        found = op and re.search(r"value = (?:dense<)?([-+.\w]+)(?:>? :|\})", op.properties)
        return found[1] if found else ""

    def integer(self, value: str) -> int | None:
        literal = self.literal(value)
        return int(literal) if literal.lstrip("-").isdigit() else {"true": 1, "false": 0}.get(literal)

    def replace(self, old: str, new: str) -> None:
        for op in self.users(old):
            op.operands = [new if operand == old else operand for operand in op.operands]
            self.changed = True

    def insert(self, before: Op, name: str, operands: list[str], type_: str, properties: str = "") -> str:
        result = f"%planted{len(self.types)}"
        while result in self.types:
            result += "_"
        op = Op(name, operands, [result], before.block, properties)
        self.types[result], self.definitions[result] = type_, op
        before.block.ops.insert(before.block.ops.index(before), op)
        self.changed = True
        return result

    def constant(self, before: Op, number: int, type_: str) -> str:
        literal = f"dense<{number}>" if type_.startswith("tensor") else number
        return self.insert(before, "arith.constant", [], type_, f" <{{value = {literal} : {type_}}}>")

    def spread(self, before: Op, scalar: str, like: str) -> str:
        """The scalar in the shape of another value."""
        type_ = with_element(self.types[like], self.types[scalar])
        return scalar if type_ == self.types[scalar] else self.insert(before, "tt.splat", [scalar], type_)

    def erase(self, op: Op) -> None:
        op.block.ops.remove(op)
        self.changed = True

    def move(self, op: Op, before: Op) -> None:
        self.erase(op)
        op.block = before.block
        op.block.ops.insert(op.block.ops.index(before), op)
