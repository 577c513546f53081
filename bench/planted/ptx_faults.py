"""Faults in the PTX, such as one wrong lowering rule would make."""

import re
from collections.abc import Callable
from typing import NamedTuple

Rewrite = Callable[[str], str]


class Fault(NamedTuple):
    name: str
    profile: str
    rewrite: Rewrite
    # In a kernel with a loop it would often hang, which takes long and tests no oracle.
    spares_loops: bool = False

    def plant(self, ptx: str) -> str:
        return ptx if self.spares_loops and "Loop Header" in ptx else self.rewrite(ptx)


def sub(pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> Rewrite:
    """Changes every match, as a fault in one lowering rule would."""
    return lambda ptx: re.sub(pattern, replacement, ptx)


def unsigned(name: str, opcode: str) -> Fault:
    return Fault(f"signed {name} made unsigned", "default", sub(rf"\b({opcode})\.s(\d+)", r"\1.u\2"), spares_loops=True)


def drop_last_store(ptx: str) -> str:
    stores = list(re.finditer(r"(@!?%p\d+ )?st\.global[^;]*;", ptx))
    return ptx[: stores[-1].start()] + ptx[stores[-1].end() :] if stores else ptx


def encoded(text: str) -> str:
    """Text as PTX spells it in an array of bytes."""
    return ", ".join(map(str, text.encode()))


def checks(ending: str, replacement: str) -> Rewrite:
    """Replaces the branches around the assertions whose message has this ending."""

    def rewrite(ptx: str) -> str:
        messages = set(re.findall(rf"(assertMessage_\d+)\[\d+\] = \{{[^}}]*{encoded(ending)}\}}", ptx))
        blocks = re.findall(r"(\$L__BB\w+):(?:(?!\$L__BB).)*?(assertMessage_\d+);", ptx, re.DOTALL)
        failing = {label for label, message in blocks if message in messages}
        return re.sub(
            r"@(?P<fits>%p\d+) bra\s+(?P<go_on>\$\w+);\s+bra\.uni\s+(?P<fail>\$\w+);",
            lambda match: match.expand(replacement) if match["fail"] in failing else match[0],
            ptx,
        )

    return rewrite


def unsaturated(match: re.Match[str]) -> str:
    """PTX has only the saturating conversion, so step from the largest value to infinity or NaN after it."""
    limit = {"e4m3": "gt.f32 over, size, 464.0", "e5m2": "ge.f32 over, size, 61440.0"}[match["format"]]
    steps = [
        f"abs.f32 size, {match[half]}; setp.{limit}; @over add.u16 {match['to']}, {match['to']}, {step};"
        for half, step in (("low", 1), ("high", 256))
    ]
    return f"{{ .reg .pred over; .reg .f32 size; {match[0]} {' '.join(steps)} }}"


def drop_thread_test(ptx: str) -> str:
    """Where threads share an element, Triton picks one by comparing bits of its id with 0."""
    picks = set(re.findall(r"setp\.eq\.b32\s+(%p\d+), %r\d+, 0;", ptx))
    return re.sub(r"@(%p\d+) (?=atom\.)", lambda match: "" if match[1] in picks else match[0], ptx)


def atomic(name: str, rewrite: Rewrite) -> Fault:
    return Fault(name, "atomics", rewrite, spares_loops=True)


_TO_FP8 = r"cvt\.rn\.satfinite\.(?P<format>e4m3|e5m2)x2\.f32\s+(?P<to>%\w+), (?P<high>%?\w+), (?P<low>%?\w+);"
_ATOM = r"atom\.global(?:\.(?:cta|gpu|sys|relaxed|acquire|release|acq_rel))*"
_UPDATE = rf"(?P<if>@%p\d+) {_ATOM}\.(?P<op>(?:add|min|max|and|or|xor)\.[subf](?P<bits>32|64))"
_OPERANDS = r" (?P<old>%\w+), (?P<cell>\[[^]]*\]), (?P<value>%\w+);"

FAULTS = [
    Fault("fp32 add rounds toward zero", "default", sub(r"\badd(\.rn)?\.f32", "add.rz.f32")),
    Fault("fp32 multiply rounds up", "default", sub(r"\bmul(\.rn)?\.f32", "mul.rp.f32")),
    Fault(
        "fma rounds twice",
        "default",
        sub(
            r"\bfma\.rn\.(f32|f64)\s+(%\w+), ([^,]+), ([^,]+), ([^;]+);",
            r"{ .reg .\1 product; mul.rn.\1 product, \3, \4; add.rn.\1 \2, product, \5; }",
        ),
    ),
    Fault("precise division made approximate", "default", sub(r"\bdiv\.rn\.f32", "div.full.f32")),
    Fault("fp32 to 16 bits rounds toward zero", "default", sub(r"\bcvt\.rn(\.b?f16(x2)?\.f32)", r"cvt.rz\1")),
    Fault("integer to float rounds toward zero", "default", sub(r"\bcvt\.rn(\.b?f\d+\.[su]\d+)", r"cvt.rz\1")),
    Fault("float to integer rounds to nearest", "default", sub(r"\bcvt\.rzi(\.[su]\d+)", r"cvt.rni\1")),
    Fault("fp32 arithmetic flushes subnormals", "default", sub(r"\b((add|sub|mul|fma)(\.rn)?)\.f32", r"\1.ftz.f32")),
    Fault("float min and max propagate NaN", "default", sub(r"\b(min|max)(\.b?f(16|32))", r"\1.NaN\2")),
    Fault("float comparisons hold for NaN", "default", sub(r"\bsetp\.(eq|lt|le|gt|ge)(\.b?f\d)", r"setp.\1u\2")),
    unsigned("division", "div"),
    unsigned("remainder", "rem"),
    unsigned("right shift", "shr"),
    unsigned("comparison", r"setp\.[lg][te]"),
    unsigned("min and max", "min|max"),
    unsigned("widening", r"cvt\.s\d+"),
    unsigned("conversion to float", r"cvt\.rn\.b?f\d+"),
    unsigned("pointer offset", r"mad\.wide|mul\.wide"),
    Fault("integer < made <=", "default", sub(r"\bsetp\.lt(\.s\d+)", r"setp.le\1"), spares_loops=True),
    Fault("load mask dropped", "default", sub(r"@%p\d+ (?=ld\.global)", ""), spares_loops=True),
    Fault("store mask dropped", "default", sub(r"@%p\d+ (?=st\.global)", "")),
    Fault("last store dropped", "default", drop_last_store),
    Fault("barriers dropped", "default", sub(r"\bbar\.sync\s+0;", ""), spares_loops=True),
    Fault("reduction shuffles by 2 for 1", "default", sub(r"(shfl\.sync\.bfly\.b32\s+%\w+, %\w+), 1,", r"\1, 2,")),
    Fault("scan shuffles by 1 for 2", "default", sub(r"(shfl\.sync\.up\.b32\s+%\w+, %\w+), 2,", r"\1, 1,")),
    Fault("second program id is 0", "default", sub(r"%ctaid\.y", "0"), spares_loops=True),
    Fault("fp32 to fp8 does not saturate", "fp8", sub(_TO_FP8, unsaturated)),
    Fault(
        "fp32 to fp8 rounds twice, through fp16",
        "fp8",
        sub(
            _TO_FP8,
            r"{ .reg .b32 halves; cvt.rn.f16x2.f32 halves, \g<high>, \g<low>; "
            r"cvt.rn.satfinite.\g<format>x2.f16x2 \g<to>, halves; }",
        ),
    ),
    Fault(
        "fp32 to fp8 swaps neighbours",
        "fp8",
        sub(_TO_FP8, r"cvt.rn.satfinite.\g<format>x2.f32 \g<to>, \g<low>, \g<high>;"),
    ),
    Fault("e4m3 read as e5m2", "fp8", sub(r"\bcvt\.rn\.f16x2\.e4m3x2", "cvt.rn.f16x2.e5m2x2")),
    Fault("overflow check of multiply dropped", "overflow", checks("mul", r"bra.uni \g<go_on>;")),
    Fault("overflow check of add inverted", "overflow", checks("add", r"@!\g<fits> bra \g<go_on>; bra.uni \g<fail>;")),
    Fault("overflow message says add for sub", "overflow", sub(encoded("operation sub"), encoded("operation add"))),
    Fault(
        "overflow check lets 2^31 pass",
        "overflow",
        sub(r"(setp\.[gl]t\.s64\s+%\w+, %\w+), (214748364[78]);", lambda match: f"{match[1]}, {int(match[2]) + 1};"),
    ),
    atomic(
        "atomic made a load and a store",
        sub(
            _UPDATE + _OPERANDS,
            r"{ .reg .b\g<bits> new; \g<if> ld.volatile.global.b\g<bits> \g<old>, \g<cell>; "
            r"\g<op> new, \g<old>, \g<value>; \g<if> st.volatile.global.b\g<bits> \g<cell>, new; }",
        ),
    ),
    atomic("atomic run by every thread", drop_thread_test),
    atomic("atomic returns the new value", sub(_UPDATE + _OPERANDS, r"\g<0> \g<op> \g<old>, \g<old>, \g<value>;")),
    atomic("atomic min made max", sub(rf"({_ATOM})\.min", r"\1.max")),
    atomic("atomic xor made or", sub(rf"({_ATOM})\.xor", r"\1.or")),
    atomic("atomic cas always exchanges", sub(rf"({_ATOM})\.cas(\.b(?:32|64) %\w+, \[[^]]*\]), %\w+,", r"\1.exch\2,")),
]
