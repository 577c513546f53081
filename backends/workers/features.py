"""What a compilation did, as short texts: its features. docs/campaigns.md lists their kinds.

They come from the text of TTGIR and PTX, which changes less between releases than any API. Sizes
and counts are left out, or nearly every kernel would have features of its own.
"""

import functools
import re
from collections.abc import Iterator

_LOCATION = re.compile(r" loc\(.*")
_ALIAS = re.compile(r"^#(\w+) = #\w+\.(\w+)(.*)", re.MULTILINE)
_FIELD = re.compile(r"(\w+) = \[([\d, ]*)\]")
_OP = re.compile(r'( *)(?:(%[^=]*) = )?"?(\w+\.[\w.]+)"?(?: ([a-z_]+),)?(.*)')
_VALUE = re.compile(r"%[\w.$-]+")
_NUMBER_TYPE = r"\b(?:i\d+|b?f\d\w*)"
# The shape, element and layout of a tile, or of shared memory, whose name may be left out.
_TILE = re.compile(r"<((?:\d+x)+)(!tt\.ptr<[^>]*>|\w+), (#\w+(?:\.\w+<\{.*?\}>)?)")
_SCALAR = re.compile(rf"(?:: |to |-> |, )({_NUMBER_TYPE})")
_INSTRUCTION = re.compile(r"^[ \t{]*(?:@!?%?\w+\s+)?([a-z][a-z0-9]*(?:\.[\w:]+)+)[\s;]", re.MULTILINE)
# They are in every kernel, and say nothing about their neighbours.
_PLUMBING = ("arith.constant", "tt.func", "tt.return")
# The paths whose kernels a campaign counts, as in reports/store/finding.h, and the feature that shows each.
_PATHS = {
    "wgmma": r"ptx wgmma\.mma_async",
    "async_copy": r"ptx cp\.async\.c[ag]\.",
    "tma": r"ptx cp\.(reduce\.)?async\.bulk\.tensor",
    "vector_load": r"ptx ld\.(\S+\.)?global\.(\S+\.)?v\d",
    "layout_conversion": r"op ttg\.convert_layout",
}


class _Layouts:
    """The layouts that a module names."""

    def __init__(self, ttgir: str) -> None:
        self._aliases = {name: (kind, rest) for name, kind, rest in _ALIAS.findall(ttgir)}
        # A module asks about the same few on every line.
        self.kind = functools.cache(self._kind)
        self.spread = functools.cache(self._spread)

    def _kind(self, layout: str) -> str:
        """Such as "blocked", "nvidia_mma3" or "slice.blocked"."""
        kinds = re.findall(r"#\w+\.(\w+)", layout)
        for alias in re.findall(r"#(\w+)\b(?!\.)", layout)[:1]:
            kind, rest = self._aliases.get(alias, (alias, ""))
            kinds.append(kind + "".join(re.findall(r"versionMajor = (\d)", rest)))
        return ".".join(dict.fromkeys(kinds))

    def _spread(self, layout: str, shape: str, axis: int | None) -> str:
        """Whether registers, lanes and warps share an axis (by default the fastest), and how they fit its size."""
        kind, rest = self._aliases.get(layout[1:], ("", ""))
        fields = {name: [int(n) for n in re.findall(r"\d+", numbers)] for name, numbers in _FIELD.findall(rest)}
        sizes = [int(n) for n in shape.split("x")[:-1]]
        try:
            axis = fields["order"][0] if axis is None else axis
            parts = [fields[name][axis] for name in ("sizePerThread", "threadsPerWarp", "warpsPerCTA")]
            spare = parts[0] * parts[1] * parts[2] - sizes[axis]
        except (KeyError, IndexError):
            return self.kind(layout)
        shared = "".join(letter for letter, count in zip("rlw", parts, strict=True) if count > 1)
        fit = "copied" if spare > 0 else "repeated" if spare < 0 else "exact"
        return f"{kind}:{shared}:{fit}:{'fast' if axis == fields['order'][0] else 'slow'}"


def _typed_features(op: str, text: str, layouts: _Layouts) -> Iterator[str]:
    tiles = _TILE.findall(text)
    if not tiles:
        yield f"op {op} {' '.join(dict.fromkeys(_SCALAR.findall(text)[-2:]))}".rstrip()
        return
    ends = (tiles[0], tiles[-1])
    elements = " ".join(dict.fromkeys(element.removeprefix("!tt.") for _, element, _ in ends))
    kinds = [layouts.kind(layout) for _, _, layout in ends]
    yield f"op {op} {elements} {' '.join(dict.fromkeys(kinds))}"
    if op == "ttg.convert_layout":
        yield "convert " + " ".join(layouts.spread(layout, shape, None) for shape, _, layout in ends)
    elif op.startswith("tt."):
        shape, _, layout = tiles[0]
        axis = re.search(r"axis = (\d)", text) if op != "tt.expand_dims" else None
        spread = layouts.spread(layout, shape, int(axis[1]) if axis else None)
        yield f"layout {op}{' reverse' if 'reverse = true' in text else ''} {spread}"
    elif op in ("ttg.memdesc_index", "ttg.memdesc_subview"):
        yield f"pipeline {min(int(tiles[0][0].split('x')[0]), 5)} {elements}"


def _ttgir_features(ttgir: str) -> Iterator[str]:
    ttgir = _LOCATION.sub("", ttgir).replace("triton_gpu.", "ttg.").replace("triton_nvidia_gpu.", "ttng.")
    layouts = _Layouts(ttgir)
    makers: dict[str, str] = {}
    around: list[tuple[int, str, str]] = []  # the indentation, name and text of the ops that a line is in
    for line in ttgir.splitlines():
        if line.lstrip().startswith("})"):  # the types of a reduction or a scan follow its region
            for indent, op, text in around:
                if indent == line.index("}"):
                    yield from _typed_features(op, text + line, layouts)
        if not (match := _OP.match(line)):
            continue
        spaces, results, op, predicate, text = match.groups()
        around = [outer for outer in around if outer[0] < len(spaces)]
        if op in _PLUMBING:
            makers[results] = "constant"
            continue
        if around:
            yield f"in {around[-1][1]} {op}"
        if predicate:
            yield f"op {op} {predicate}"
        for value in _VALUE.findall(text):
            if value in makers:
                yield f"use {makers[value]} {op}"
        makers.update(dict.fromkeys(_VALUE.findall(results or ""), op))
        if not text.endswith("({"):
            yield from _typed_features(op, text, layouts)
        around.append((len(spaces), op, text))


def read(ttgir: str, ptx: str) -> list[str]:
    """A compilation's features, each once, sorted."""
    instructions = {re.sub(r"\.m64n\d+", ".m64n", name) for name in set(_INSTRUCTION.findall(ptx))}
    found = {*_ttgir_features(ttgir), *(f"ptx {name}" for name in instructions)}
    text = "\n".join(found)
    return sorted(found | {f"reached {path}" for path, sign in _PATHS.items() if re.search(sign, text)})
