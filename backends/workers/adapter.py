"""Every use of Triton's private API. Each probes for what it needs, and compares no versions."""

import contextlib
import dataclasses
import inspect
import itertools
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

# Parts of the names of the passes that lower or allocate, without which no kernel is complete.
_REQUIRED_PASSES = ("_to_", ".to_", "allocate", "inliner", "fence", "di_scope")


def is_ascend() -> bool:
    """Whether this Triton is triton-ascend, whose name and version are upstream's."""
    return "ascend" in triton.backends.backends


def compile_for(backend: str, arch: int | str) -> None:
    """Let the JIT specialize and compile for this target without a device."""
    target = GPUTarget(backend, arch, 0 if backend == "npu" else 32)
    triton.runtime.driver.set_active(
        types.SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda _device=None: 0,
            get_current_target=lambda: target,
        )
    )


def skip_installation_hash() -> None:
    """Triton hashes its own library into each cache key, which a cache that starts empty has no use for."""
    for module in (triton.runtime.cache, sys.modules["triton.compiler.compiler"]):
        if hasattr(module, "triton_key"):
            vars(module)["triton_key"] = str


def specialize_without_torch() -> None:
    """Triton 3.6 looks for PyTorch once, at the first argument that it sees. Importing that takes seconds."""

    def refuse(name: str, *_args: object) -> None:
        if name == "torch":
            raise ModuleNotFoundError(name)

    finder: Any = types.SimpleNamespace(find_spec=refuse)
    sys.meta_path.insert(0, finder)
    try:
        getattr(triton.runtime.jit, "mangle_type", repr)(2)
    finally:
        sys.meta_path.remove(finder)


def traits() -> dict[str, bool]:
    """What differs between releases, and shows in no public name or keyword."""
    from triton.language import random, semantic, standard  # noqa: PLC0415

    rules = getattr(semantic, "TritonSemantic", semantic)
    return {
        # Before, float % had the sign of the divisor.
        "fmod": "create_frem" in rules.mod.__code__.co_names,
        # Before, a 64-bit offset chose a 64-bit generator.
        "randint.wide": "offset_hi" in inspect.getsource(random),
        "flip.outer": "only support flipping the last" not in inspect.getsource(standard),
        "atomic.bf16": "tl.int16, tl.bfloat16]" not in inspect.getsource(semantic),
        "histogram.any_width": "histogram only supports 32-bit" not in inspect.getsource(semantic),
        "dot.fp64": "float64" in rules.dot.__code__.co_names,
        "descriptor.gather": hasattr(rules, "descriptor_gather"),
        "descriptor.scatter": hasattr(rules, "descriptor_scatter"),
        "descriptor.atomic": hasattr(rules, "descriptor_atomic_add"),
        "descriptor.host": Path(triton.__path__[0], "tools", "tensor_descriptor.py").exists() and not is_ascend(),
        **(_ascend_traits(rules) if is_ascend() else _cuda_traits()),
    }


def _ascend_traits(rules: Any) -> dict[str, bool]:
    return {
        # Loading a boolean gives an int8, which is another value to every later op.
        "load.bool": "was_bool_to_int8" not in inspect.getsource(rules._load_legacy),
        "type.fp8": "unexpected type fp8" not in inspect.getsource(type(tl.float8e5).to_ir),
        # Its operators opt out of the overflow checks, and its assertions need a switch of their own.
        "option.debug": False,
        # A remainder from a rounded quotient, and so not the exact one.
        "fmod": False,
        "dot.bf16x3": False,
        "dot.bf16x6": False,
        "dot.small": True,
        "gluon": False,
    }


def _gluon_has(file: str, *names: str) -> bool:
    """Whether that file of Gluon's language has the names. It is quicker to read than to import."""
    path = Path(triton.__path__[0], "experimental", "gluon", "language", file)
    return path.exists() and all(name in path.read_text() for name in names)


def _cuda_traits() -> dict[str, bool]:
    from triton.backends.nvidia import compiler  # noqa: PLC0415

    return {
        "option.enable_reflect_ftz": hasattr(compiler.CUDAOptions, "enable_reflect_ftz"),
        **{f"dot.{way}": way in compiler.CUDAOptions.allowed_dot_input_precisions for way in ("bf16x3", "bf16x6")},
        "gluon": _gluon_has("__init__.py", "histogram", "CoalescedLayout"),
        "gluon.cluster": _gluon_has("_core.py", "create_cluster_barrier"),
        "gluon.gather": _gluon_has("_core.py", "def gather", "def scatter", "def atomic_scatter_add"),
        "dot.small": compiler.min_dot_size(GPUTarget("cuda", 90, 32))(tl.float16, tl.float16)[0] < 16,
    }


def has_tuning(tuning: str) -> bool:
    """Whether triton-ascend knows this option and, if that is a word, its value: "compile_mode='simd'"."""
    from triton.backends.ascend import compiler  # noqa: PLC0415

    name, value = tuning.split("=")
    is_known_value = not value.startswith("'") or value.strip("'") in inspect.getsource(compiler)
    return name in compiler.NPUOptions.__dataclass_fields__ and is_known_value


def exceeds_tensor_memory(compiled: Any) -> bool:
    """Triton compiles such a kernel without its allocation, and refuses it only at the launch."""
    columns = 576 if compiled.metadata.target.arch == 107 else 512
    return (getattr(compiled.metadata, "tmem_size", None) or 0) > columns


def _descriptor_facts(metadata: Any, descriptors: list[Any]) -> Iterator[tuple[dict[str, object], int]]:
    """For each descriptor from the host, what the compiler has made of it, and how many parameters that adds."""
    for descriptor, made in itertools.zip_longest(descriptors, getattr(metadata, "tensordesc_meta", None) or ()):
        numbers = 2 * len(descriptor.shape)
        flags = sum(hasattr(descriptor, name) for name in ("padding", "round_f32_to_tf32"))
        yield (dict(made), numbers) if made else ({"flags": flags}, 2 * numbers + flags)


def launch_facts(kernel: Any, compiled: Any, arguments: list[object]) -> dict[str, object]:
    """What a launcher of our own must know about a compiled kernel."""
    metadata = compiled.metadata
    signature = compiled.src.signature
    constants = {key for key in compiled.src.constants if isinstance(key, str)}
    hidden = ("global_scratch_size", "profile_scratch_size")
    facts: dict[str, Any] = {
        "name": metadata.name,
        "threads": 32 * metadata.num_warps,
        "shared": metadata.shared,
        "cluster": list(getattr(metadata, "cluster_dims", (metadata.num_ctas, 1, 1))),
        "passed": [
            i
            for i, name in enumerate(kernel.arg_names)
            if signature.get(name, "constexpr") != "constexpr" and name not in constants
        ],
        "scratch": [getattr(metadata, field) or 0 for field in hidden if hasattr(metadata, field)],
    }
    added: tuple[int, ...] = ()
    if descriptors := [each for each in arguments if hasattr(each, "block_shape")]:
        facts["descriptors"], added = zip(*_descriptor_facts(metadata, descriptors), strict=True)
    # A release with one more hidden parameter must fail the self-test, and not read past our arguments.
    declared = compiled.asm["ptx"].partition(".entry ")[2].partition(")")[0].count(".param ")
    if declared != len(facts["passed"]) + sum(added) + len(facts["scratch"]):
        raise RuntimeError(f"the kernel takes {declared} parameters, and tridiff does not know them all")
    return facts


def set_interpreter_checks(debug: bool, sanitize_overflow: bool) -> None:
    """The interpreter ignores debug=True, but checks once its own options say so."""
    from triton.runtime.interpreter import interpreter_builder  # noqa: PLC0415

    interpreter_builder.options = dataclasses.replace(
        interpreter_builder.options, debug=debug, sanitize_overflow=debug and sanitize_overflow
    )


def missing_op_in(source: str) -> str:
    """The libdevice function, the inline PTX or whatever else a kernel's source uses and the interpreter lacks.

    The interpreter would fail on those by accident. And an earlier failure could not be told from a known issue,
    since the kernel does not pass with that issue's statements taken out. Empty if it lacks nothing.
    """
    from triton.runtime.interpreter import interpreter_builder  # noqa: PLC0415

    missing = [r"(?<=@)gluon\.jit", r"libdevice\.\w*", r"tl\.inline_asm_elementwise(?=\()"]
    # triton-ascend has added the last three to the compiler alone.
    ops = ("map_elementwise", "dot_scaled", *(("flip", "gather", "make_tensor_descriptor") if is_ascend() else ()))
    missing += [rf"tl\.{op}(?=\()" for op in ops if not hasattr(interpreter_builder, f"create_{op}")]
    if not hasattr(interpreter_builder, "create_descriptor_reduce"):
        missing.append(r"(?<!\btl\.)(?<=\.)atomic_\w+(?=\(\[)")
    allowed = interpreter_builder.options.allowed_dot_input_precisions
    missing += [f'input_precision="{each}"' for each in ("bf16x3", "bf16x6") if each not in allowed]
    op = found[0] if (found := re.search("|".join(missing), source)) else ""
    return f"a descriptor's {op}" if op.startswith("atomic_") else op


def refused_op(error: BaseException) -> str:
    """The op that the interpreter says on purpose that it cannot run; empty for any other error."""
    if is_ascend() and str(error).startswith("Input shapes should have"):  # it has upstream's least size of a dot
        return "tl.dot of small tiles"
    if not isinstance(error, NotImplementedError) and str(error) != "Unsupported data type":
        return ""
    frames = traceback.extract_tb(error.__traceback__)
    public = [frame.name for frame in frames if "/triton/language/" in frame.filename and hasattr(tl, frame.name)]
    op = f"tl.{public[0]}" if public else frames[-1].name
    return op if isinstance(error, NotImplementedError) else f"{op} for this type"


def is_interpreter_trap(error: BaseException) -> bool:
    """Whether this is a kernel's assertion failing, and not one of the interpreter's own."""
    frames = traceback.extract_tb(error.__traceback__)
    return isinstance(error, AssertionError) and frames[-1].name == "create_assert"


def _pass_adders() -> Iterator[tuple[str, types.ModuleType, str]]:
    """Each pass's name, and the module and attribute of the function that adds it to a pipeline."""
    from triton._C import libtriton  # noqa: PLC0415

    for root in (libtriton.passes, getattr(getattr(libtriton, "nvidia", None), "passes", None)):
        for group, module in vars(root).items() if root else ():
            if isinstance(module, types.ModuleType):
                for attribute in [name for name in vars(module) if name.startswith("add_")]:
                    yield f"{group}.{attribute.removeprefix('add_')}", module, attribute


def skip_passes(names: list[str]) -> None:
    """Leave these passes out of every later compilation in this process."""
    for name, module, attribute in _pass_adders() if names else ():
        if name in names:
            setattr(module, attribute, lambda *_args: None)


@contextlib.contextmanager
def wrapping_passes(wrap: Callable[[str, Callable[..., None]], Callable[..., None]]) -> Iterator[None]:
    """Meanwhile, each function that adds a pass to a pipeline is what `wrap` makes of its name and itself."""
    originals = [(name, module, attribute, getattr(module, attribute)) for name, module, attribute in _pass_adders()]
    for name, module, attribute, add in originals:
        setattr(module, attribute, wrap(name, add))
    try:
        yield
    finally:
        for _, module, attribute, add in originals:
            setattr(module, attribute, add)


@contextlib.contextmanager
def recording_passes() -> Iterator[list[str]]:
    """Collects the names of the optional passes that run meanwhile, each once, in order."""
    seen: list[str] = []

    def recorded(name: str, add: Callable[..., None]) -> Callable[..., None]:
        def record(*args: object) -> None:
            if name not in seen and not any(word in name for word in _REQUIRED_PASSES):
                seen.append(name)
            add(*args)

        return record

    with wrapping_passes(recorded):
        yield seen


def stages_of(backend: Any, options: Any) -> dict[str, Any]:
    """The functions that compile a kernel of triton.language, by the names of their results."""
    stages: dict[str, Any] = {}
    language = getattr(triton.backends.compiler, "Language", None)
    backend.add_stages(stages, options, *([language.TRITON] if language else []))
    return stages


def plain_text(module: Any) -> str:
    """Without locations, and without what generic_text() has left on the module."""
    text = re.sub("^module @kernel", "module", module.str_nodebug(), flags=re.MULTILINE)
    return text.replace(' attributes {sym_visibility = "public"}', "").replace('sym_visibility = "public", ', "")


def generic_text(module: Any) -> str:
    """Triton has no switch for the generic form, but MLIR falls back on it for a module that does not verify."""
    from triton._C.libtriton import ir  # noqa: PLC0415

    builder = ir.builder(module.context)
    module.set_attr("sym_name", builder.get_string_attr("kernel"))
    module.set_attr("sym_visibility", builder.get_string_attr("invalid"))
    text = str(module.str_nodebug())
    module.set_attr("sym_visibility", builder.get_string_attr("public"))
    return text.replace('sym_visibility = "invalid"', 'sym_visibility = "public"')
