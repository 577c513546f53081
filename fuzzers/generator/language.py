"""Prints docs/language.md: which public names of triton.language the generated kernels use."""

import ast
import sys
from collections.abc import Iterator

import triton
import triton.language as tl

import tridiff

SEED = 1
# It looks at the first number of kernels, and then on until every name is accounted for.
FEWEST_KERNELS = 2_000
MOST_KERNELS = 60_000

OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul"}
METHODS = {"to": "cast", "T": "trans"}

# Besides the element types, these neither compute nor move data.
DECLARATIONS = """
    PropagateNan TRITON_MAX_TENSOR_NUMEL assume block_type condition const constexpr constexpr_type debug_barrier
    device_assert device_print dtype extra math max_constancy max_contiguous multiple_of pointer_type slice
    static_assert static_print target_info tensor tensor_descriptor tuple
"""

# Why a name is left out. A reason counts only while no kernel uses the name.
REASONS = {
    "TRITON_MAX_TENSOR_NUMEL": "A limit, far above any generated tile.",
    "block_type": "The class of a tile's type; a kernel need not name it.",
    "const": "Marks a pointer argument as read-only, which only the front end checks.",
    "constexpr_type": "The class of a constant's type; a kernel need not name it.",
    "device_print": "Its text comes in no fixed order, and no oracle reads it.",
    "dtype": "The class of the element types; a kernel need not name it.",
    "float8e4b8": "NVIDIA targets do not offer it. `tridiff sweep` tests it in the interpreter.",
    "float8e5b16": "NVIDIA targets do not offer it. `tridiff sweep` tests it in the interpreter.",
    "math": "A module of the same functions that `tl` has.",
    "pi32_t": "Short for `pointer_type(int32)`.",
    "slice": "The class behind `x[:, None]`; a kernel need not name it.",
    "static_assert": "It is checked while compiling, and leaves no code.",
    "static_print": "It prints while compiling, and leaves no code.",
    "target_info": "A case is made for one target, so its kernel has nothing to ask.",
    "tensor": "The class of every value; a kernel need not name it.",
    "tensor_descriptor": "The class of a descriptor; a kernel need not name it.",
    "tuple": "The class behind `a, b`; a kernel need not name it.",
    "void": "No value has this type.",
}

PAGE = """# Language coverage

Generated kernels use **{used} of the {all} ({share:.0%})** public names in Triton {version}'s `triton.language` that
compute or move data.

The tables come from the source of the default profile's kernels for sm_90 and seed {seed}. A name is covered if one of
them spells it out, or uses its method or operator: `x.to(...)` for `cast`, `x + y` for `add`, `x[:, None]` for
`expand_dims`. [math.md](math.md) lists the functions of `extra.libdevice`. A test fails when this page is stale.
After `./dev test`, regenerate it with:

```sh
.venv/bin/python fuzzers/generator/language.py > docs/language.md
```

## Names that compute or move data

{operations}

## Types, hints and the rest

{others}"""


def is_descriptor(node: ast.expr, descriptors: set[str]) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Attribute) and node.func.attr == "make_tensor_descriptor"
    return isinstance(node, ast.Name) and node.id in descriptors


def names_in(source: str) -> Iterator[str]:
    """What a module takes from triton.language, among other names."""
    nodes = list(ast.walk(ast.parse(source)))
    descriptors = {
        ast.unparse(n.targets[0]) for n in nodes if isinstance(n, ast.Assign) and is_descriptor(n.value, set())
    }
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id="libdevice")):
                yield "extra"
            case ast.Attribute(value=value, attr="load" | "store") if is_descriptor(value, descriptors):
                yield f"{node.attr}_tensor_descriptor"
            case ast.Attribute(attr=name):
                yield METHODS.get(name, name)
            case ast.BinOp(op=operator) if type(operator) in OPERATORS:
                yield OPERATORS[type(operator)]
            case ast.Subscript(slice=index) if any(getattr(n, "value", 0) is None for n in ast.walk(index)):
                yield "expand_dims"


def table(names: list[str], used: set[str]) -> str:
    rows = [f"| `{name}` | yes | |" if name in used else f"| `{name}` | no | {REASONS[name]} |" for name in names]
    return "\n".join(["| Name | Covered | Why not |", "|---|---|---|", *rows])


def main() -> None:
    public = sorted(tl.__all__, key=str.lower)
    used: set[str] = set()
    for index in range(MOST_KERNELS):
        source = tridiff.generate(SEED, index, input_sets=1).source()
        # Some of Gluon's own methods have the names of others in triton.language.
        if "@gluon.jit" not in source:
            used.update(names_in(source))
        missing = [name for name in public if name not in used and name not in REASONS]
        if not missing and index >= FEWEST_KERNELS:
            break
    else:
        sys.exit(f"None of {MOST_KERNELS} kernels uses {', '.join(missing)}; generate each, or give it a reason here.")
    others = [name for name in public if name in DECLARATIONS.split() or isinstance(getattr(tl, name), tl.dtype)]
    operations = [name for name in public if name not in others]
    count = len(used.intersection(operations))
    print(
        PAGE.format(
            used=count,
            all=len(operations),
            share=count / len(operations),
            version=triton.__version__,
            seed=SEED,
            operations=table(operations, used),
            others=table(others, used),
        )
    )


if __name__ == "__main__":
    main()
