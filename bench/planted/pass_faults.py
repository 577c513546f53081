"""Faults of Triton's passes, planted by rewriting a module's text.

Each is a sound rewrite less one of its conditions, and is applied only where that condition may fail.
"""

import re
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from axis_faults import Slip, plant_hints
from generic_ir import Module, Op, element_of, shape_of

_EXTENSIONS = ("arith.extsi", "arith.extui")
_SAME_BUFFER = ("tt.addptr", "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans", "tt.bitcast")
_MAY_TRAP = ("arith.div", "arith.rem", "scf.")
_MASK_AT = {"tt.load": 1, "tt.store": 2}


class PassFault(NamedTuple):
    name: str
    # It takes the generic form of what make_ttir returns, and leaves it unchanged if the pattern does not occur.
    rewrite: Callable[[str], str]


def rewritten(module: Any, text: str) -> Any:
    """The text as a module in the context of the given one."""
    from triton._C.libtriton import ir  # noqa: PLC0415

    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        file.write(text)
        file.flush()
        parsed = ir.parse_mlir_module(file.name, module.context)
    parsed.context = module.context
    return parsed


def _between(first: Op, second: Op) -> list[Op]:
    ops = first.block.ops
    return ops[ops.index(first) + 1 : ops.index(second)]


def _buffer(module: Module, pointer: str) -> str:
    while op := module.made_by(pointer, *_SAME_BUFFER):
        pointer = op.operands[0]
    return pointer


def _may_alias(module: Module, pointer: str, op: Op) -> bool:
    """Two arguments of a function count as two buffers."""
    arguments = {arg for function in module.ops("tt.func") for arg in function.body.args}
    mine = _buffer(module, pointer)
    others = {_buffer(module, value) for value in op.operands if "!tt.ptr" in module.types[value]}
    return any(other == mine or not {mine, other} <= arguments for other in others)


def _mask(access: Op) -> str | None:
    return next(iter(access.operands[_MASK_AT[access.name] :]), None)


def _set_mask(access: Op, mask: str) -> None:
    at = _MASK_AT[access.name]
    access.operands[at : at + 1] = [mask]
    access.properties = access.properties.replace("array<i32: 1, 0, 0>", "array<i32: 1, 1, 0>")


def fold_add_into_dot(module: Module) -> None:
    for add in module.ops("arith.addf", "arith.addi"):
        for product, addend in (add.operands, add.operands[::-1]):
            dot = module.made_by(product, "tt.dot")
            if not dot or dot.number("maxNumImpreciseAcc") or len(module.users(product)) > 1:
                continue
            if module.literal(dot.operands[2]) not in ("0", "0.000000e+00"):
                dot.operands[2] = addend
                module.move(dot, add)
                module.replace(add.results[0], product)
                module.erase(add)
                break


def fold_select_into_load(module: Module) -> None:
    for select in module.ops("arith.select"):
        condition, chosen, other = select.operands
        load = module.made_by(chosen, "tt.load")
        if not load or load.block is not select.block or (mask := _mask(load)) in (None, condition):
            continue
        splat = module.made_by(mask or "", "tt.splat")
        if (splat and splat.operands == [condition]) or any(op.may_write() for op in _between(load, select)):
            continue
        properties = load.properties.replace("array<i32: 1, 1, 0>", "array<i32: 1, 1, 1>")
        folded = module.insert(select, "tt.load", [*load.operands[:2], other], module.types[chosen], properties)
        module.replace(select.results[0], folded)


def fold_transpose_into_reshape(module: Module) -> None:
    for reshape in module.ops("tt.reshape"):
        transpose = module.made_by(reshape.operands[0], "tt.trans")
        if transpose and "allow_reorder" not in reshape.properties:
            shape = shape_of(module.types[transpose.operands[0]])
            order = [axis for axis in transpose.numbers("order") if shape[axis] > 1]
            if order != sorted(order):
                reshape.operands = list(transpose.operands)
                module.changed = True


def narrow_comparison(module: Module) -> None:
    for compare in module.ops("arith.cmpi"):
        extensions = [module.made_by(value, *_EXTENSIONS) for value in compare.operands]
        narrow = {module.types[op.operands[0]] for op in extensions if op}
        kinds = {op.name for op in extensions if op}
        # The predicates from 2 to 5 are the signed orderings, which alone tell a zero extension from its source.
        differs = len(kinds) == 2 or (kinds == {"arith.extui"} and 2 <= compare.number("predicate") <= 5)
        if len(narrow) != 1 or not differs or element_of(type_ := narrow.pop()) == "i1":
            continue
        limit = 1 << int(element_of(type_)[1:]) - 1
        sides = [(op, module.integer(value)) for op, value in zip(extensions, compare.operands, strict=True)]
        if all(op or (number is not None and 0 <= number < limit) for op, number in sides):
            compare.operands = [op.operands[0] if op else module.constant(compare, n or 0, type_) for op, n in sides]
            module.changed = True


def select_to_extreme(module: Module) -> None:
    for select in module.ops("arith.select"):
        condition, first, second = select.operands
        compare = module.made_by(condition, "arith.cmpf")
        # The predicates from 2 to 5 are >, >=, < and <=. A NaN picks the second value, so a constant there is safe.
        if not compare or not 2 <= compare.number("predicate") <= 5 or module.literal(second) or first == second:
            continue
        if set(compare.operands) == {first, second}:
            is_max = (compare.number("predicate") <= 3) == (compare.operands[0] == first)
            name = "arith.maxnumf" if is_max else "arith.minnumf"
            module.replace(select.results[0], module.insert(select, name, [first, second], module.types[first]))


def drop_overwritten_store(module: Module) -> None:
    for store in module.ops("tt.store"):
        pointer = store.operands[0]
        for later in store.block.ops[store.block.ops.index(store) + 1 :]:
            if later.name == "tt.store" and later.operands[0] == pointer:
                if _mask(later) not in (None, _mask(store)):
                    module.erase(store)
                break
            accesses = [op for op in (later, *later.nested()) if op.name != "tt.store" and not op.is_pure()]
            if any(_may_alias(module, pointer, op) for op in accesses):
                break


def pull_scale_out_of_extreme(module: Module) -> None:
    for reduce in module.ops("tt.reduce"):
        combiner = reduce.body.ops
        reshape = module.made_by(reduce.operands[0], "tt.reshape")
        product = module.made_by((reshape or reduce).operands[0], "arith.mulf", "arith.muli")
        if not product or len(combiner) != 2 or len(reduce.operands) != 1:
            continue
        if not re.fullmatch(r"arith\.(min|max)(numf|imumf|si)", combiner[0].name):
            continue
        for scaled, scale in (product.operands, product.operands[::-1]):
            splat, literal = module.made_by(scale, "tt.splat"), module.literal(scale)
            if not splat and not literal.startswith("-"):
                continue
            result, element = reduce.results[0], element_of(module.types[scale])
            after = reduce.block.ops[reduce.block.ops.index(reduce) + 1]
            value = f" <{{value = {literal} : {element}}}>"
            scalar = splat.operands[0] if splat else module.insert(after, "arith.constant", [], element, value)
            outside = module.insert(after, product.name, [], module.types[result])
            module.replace(result, outside)
            module.definitions[outside].operands = [result, module.spread(module.definitions[outside], scalar, result)]
            if reshape:
                flat = module.types[reshape.results[0]]
                scaled = module.insert(reduce, reshape.name, [scaled], flat, reshape.properties)
            reduce.operands = [scaled]
            break


def hoist_load(module: Module) -> None:
    for loop in module.ops("scf.for"):
        writes = [op for op in loop.nested() if not op.regions and op.may_write()]
        varying, invariant = set(loop.body.args), []
        for op in list(loop.body.ops[:-1]) if writes else ():
            is_fixed = not op.regions and varying.isdisjoint(op.operands)
            if is_fixed and op.is_pure() and not op.name.startswith(_MAY_TRAP):
                invariant.append(op)
            elif (
                is_fixed
                and op.name == "tt.load"
                and "isVolatile = true" not in op.properties
                and any(_may_alias(module, op.operands[0], write) for write in writes)
            ):
                for each in (*invariant, op):
                    module.move(each, loop)
                invariant.clear()
                runs = module.insert(op, "arith.cmpi", loop.operands[:2], "i1", " <{predicate = 2 : i64}>")
                guard = module.spread(op, runs, op.operands[0])
                mask = _mask(op)
                _set_mask(op, module.insert(op, "arith.andi", [guard, mask], module.types[mask]) if mask else guard)
            else:
                varying.update(op.results)


def _updated_alike(module: Module, loop: Op, i: int, j: int) -> bool:
    """Whether two carried values that are equal before an iteration are equal after it."""
    carried, yielded = loop.body.args[1:], loop.body.ops[-1].operands
    assumed, pending = {(carried[i], carried[j])}, [(yielded[i], yielded[j])]
    while pending:
        a, b = pending.pop()
        if a == b or (a, b) in assumed:
            continue
        x, y = module.definitions.get(a), module.definitions.get(b)
        if not x or not y or not x.block is y.block is loop.body or x.regions or len(x.results) > 1 or not x.is_pure():
            return False
        if (x.name, x.properties, module.types[a]) != (y.name, y.properties, module.types[b]):
            return False
        assumed.add((a, b))
        pending += zip(x.operands, y.operands, strict=False)
    return True


def merge_carried_values(module: Module) -> None:
    for loop in module.ops("scf.for"):
        carried, initial = loop.body.args[1:], loop.operands[3:]
        for i, j in combinations(range(len(carried)), 2):
            if module.types[carried[i]] != module.types[carried[j]] or initial[i] == initial[j]:
                continue
            if _updated_alike(module, loop, i, j):
                module.replace(carried[j], carried[i])
                module.replace(loop.results[j], loop.results[i])


def forward_unchanged_value(module: Module) -> None:
    for loop in module.ops("scf.for"):
        carried, yielded = loop.body.args[1:], list(loop.body.ops[-1].operands)
        for arg, initial, next_, result in zip(carried, loop.operands[3:], yielded, loop.results, strict=True):
            if next_ in carried and next_ != arg:
                module.replace(arg, initial)
                module.replace(result, initial)


def unroll_by_unit_steps(module: Module) -> None:
    """Only the unroller leaves constants in a loop: the number of a copy, which it then multiplies by the step."""
    for loop in module.ops("scf.for"):
        ops = loop.body.ops
        for copy, offset, index in zip(ops, ops[1:], ops[2:], strict=False):
            if (copy.name, offset.name, index.name) != ("arith.constant", "arith.muli", "arith.addi"):
                continue
            is_copy = offset.operands[1:] == copy.results and index.operands == [loop.body.args[0], *offset.results]
            if is_copy and module.integer(offset.operands[0]) != 1:
                index.operands[1] = copy.results[0]
                module.changed = True


def predicate_branch(module: Module) -> None:
    for branch in module.ops("scf.if"):
        body = branch.body.ops[:-1]
        accesses = [op for op in body if not op.is_pure()]
        if branch.results or branch.regions[1][0].ops[:-1] or any(op.name.startswith(_MAY_TRAP) for op in body):
            continue
        if all(op.name in _MASK_AT for op in accesses) and any(map(_mask, accesses)):
            for op in body:
                module.move(op, branch)
            for op in accesses:
                _set_mask(op, module.spread(op, branch.operands[0], op.operands[0]))
            module.erase(branch)


def flatten_loop_nest(module: Module) -> None:
    """A flattened nest spends at least one iteration on each outer one, and here runs the inner body in it."""
    for outer in module.ops("scf.for"):
        inner = [op for op in outer.nested() if op.name in ("scf.for", "scf.while")]
        if len(inner) != 1 or (loop := inner[0]).name != "scf.for" or loop.block is not outer.body:
            continue
        lower, upper = map(module.integer, loop.operands[:2])
        if lower is None or upper is None or lower >= upper:
            type_ = module.types[loop.operands[0]]
            once = module.insert(loop, "arith.addi", [loop.operands[0], module.constant(loop, 1, type_)], type_)
            loop.operands[1] = module.insert(loop, "arith.maxsi", [loop.operands[1], once], type_)


# The last module that a fault left as it was, which spares the next fault the reading.
_UNCHANGED: dict[str, Module] = {}


def _fault(name: str, needs: str, edit: Callable[[Module], None]) -> PassFault:
    def rewrite(text: str) -> str:
        if needs not in text:
            return text
        module = _UNCHANGED.pop(text, None) or Module(text)
        edit(module)
        if module.changed:
            return module.text()
        _UNCHANGED.clear()
        _UNCHANGED[text] = module
        return text

    return PassFault(name, rewrite)


PASS_FAULTS: list[PassFault] = [
    *(_fault(slip.value[0], slip.value[1], partial(plant_hints, slip)) for slip in Slip),
    _fault("folding an add into a dot forgets that the accumulator must be zero", "tt.dot", fold_add_into_dot),
    _fault("folding a select into a load forgets that it must test the mask", "arith.select", fold_select_into_load),
    _fault(
        "folding a transpose into a reshape forgets the axes that it moves", "tt.trans", fold_transpose_into_reshape
    ),
    _fault("narrowing a comparison forgets the signedness of the extensions", "arith.extui", narrow_comparison),
    _fault("making a select a minimum or maximum forgets NaN", "arith.cmpf", select_to_extreme),
    _fault("dropping an overwritten store forgets the later store's mask", "tt.store", drop_overwritten_store),
    _fault("pulling a scale out of a min or max reduction forgets its sign", "tt.reduce", pull_scale_out_of_extreme),
    _fault("hoisting a load forgets that the loop writes memory", "scf.for", hoist_load),
    _fault("merging carried values forgets their initial values", "scf.for", merge_carried_values),
    _fault("forwarding an unchanged carried value forgets its position", "scf.for", forward_unchanged_value),
    _fault("unrolling forgets that the step may not be one", "scf.for", unroll_by_unit_steps),
    _fault("predicating a branch forgets the masks that its accesses have", "scf.if", predicate_branch),
    _fault("flattening a loop nest forgets that the inner loop may be empty", "scf.for", flatten_loop_nest),
]
