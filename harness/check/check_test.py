"""`tridiff check` on the real Triton, in the simulator. As a script, this file calls the function that it is told."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl

RANDOM = np.random.default_rng(0)


class Tensor:
    """As much of a tensor as Triton needs, so that PyTorch is not."""

    def __init__(self, array):
        self.array, self.dtype, self.device = array, getattr(tl, str(array.dtype)), "cpu"

    def data_ptr(self):
        return self.array.ctypes.data

    def itself(self, *args, **kwargs):
        return self

    cpu = to = copy_ = set_ = new_empty = untyped_storage = storage_offset = size = stride = itself
    data = property(itself)


def zeros(*shape, dtype="float32"):
    return Tensor(np.zeros(shape, dtype))


def normal(*shape, dtype="float32"):
    return Tensor(RANDOM.standard_normal(shape).astype(dtype))


def ints(values, dtype="int32"):
    return Tensor(np.array(values, dtype))


def case(name):
    """The launches from here on have this name as their `test`."""
    os.environ["PYTEST_CURRENT_TEST"] = f"{name} (call)"


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """Checks one function of this file. `status` is the one that tridiff must end with."""
    cache = tmp_path_factory.mktemp("cache")

    def run(function, *options, status, as_json=True, **variables):
        folder = tmp_path_factory.mktemp(function.__name__)
        command = [Path(sys.executable).with_name("tridiff"), "check", "--arch", "sm_90", "--known", "none", *options]
        command += ["--toolchain", sys.executable, *["--json"] * as_json, __file__, function.__name__]
        environment = os.environ | {"TRITON_CACHE_DIR": str(cache)} | variables
        del environment["PYTEST_CURRENT_TEST"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stderr + done.stdout
        return json.loads(done.stdout) | {"folder": folder, "stderr": done.stderr} if as_json else done.stdout

    return run


def launches_of(results, name):
    assert results["script"] == "exit status 0", results["stderr"]
    found = [each for each in results["launches"] if each["test"] == name]
    assert found
    return found


# Kernels that are right.


@triton.jit
def double(x, out, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


@triton.jit
def described_dot(a, b, out):
    i = tl.arange(0, 64)
    tl.store(out + i[:, None] * 64 + i[None, :], tl.dot(a.load([0, 0]), b.load([0, 0])))


@triton.jit
def tf32_dot(a, out):
    square = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + square, tl.dot(tl.load(a + square), tl.load(a + square)))


@triton.jit
def through_table(table, out):
    source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    i = tl.arange(0, 32)
    tl.store(out + tl.program_id(0) * 32 + i, tl.load(source + i))


@triton.jit
def compose(scale_a, shift_a, scale_b, shift_b):
    return scale_a * scale_b, shift_a * scale_b + shift_b


@triton.jit
def recurrence(scales, shifts, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.associative_scan((tl.load(scales + i), tl.load(shifts + i)), 0, compose)[1])


@triton.jit
def collatz_step(x):
    if x % 2 == 0:
        return x // 2
    return 3 * x + 1


@triton.jit
def mapped(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.map_elementwise(collatz_step, tl.load(x + i)))


@triton.jit
def count_bits(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.inline_asm_elementwise("popc.b32 $0, $1;", "=r,r", [tl.load(x + i)], tl.int32, True, 1))


@triton.jit
def locked_sum(x, total, lock, UNLOCKS_EARLY: tl.constexpr = False):
    i = tl.arange(0, 32)
    mine = tl.load(x + tl.program_id(0) * 32 + i)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    if UNLOCKS_EARLY:
        tl.atomic_xchg(lock, 0)
    tl.store(total + i, tl.load(total + i) + mine)
    if not UNLOCKS_EARLY:
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)


def launch_gluon():
    from triton.experimental import gluon  # noqa: PLC0415
    from triton.experimental.gluon import language as gl  # noqa: PLC0415
    from triton.experimental.gluon.language.nvidia.ampere import async_copy  # noqa: PLC0415

    globals().update(gl=gl, async_copy=async_copy)

    @gluon.jit
    def staged(x, out, WAITS: gl.constexpr):
        layout: gl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
        i = gl.arange(0, 128, layout)
        stage = gl.allocate_shared_memory(gl.float32, [128], gl.SwizzledSharedLayout(1, 1, 1, [0]))
        async_copy.async_copy_global_to_shared(stage, x + i)
        async_copy.commit_group()
        if WAITS:
            async_copy.wait_group(0)
        gl.store(out + i, stage.load(layout))

    return lambda waits: staged[(1,)](normal(128), zeros(128), waits)


@triton.jit
def modulo_minus_one(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) % -1)


def right_kernels():
    from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: PLC0415

    case("plain")
    x, out = normal(100), zeros(100)
    for _ in range(3):
        double[(2,)](x, out, 100)
    assert (out.array == 2 * x.array).all()
    case("large")
    n = 64 * 3000 - 1
    x, out = normal(n), zeros(n)
    double[(3000,)](x, out, n)
    assert (out.array == 2 * x.array).all()
    case("descriptors")
    a, b, out = normal(60, 64, dtype="float16"), normal(64, 64, dtype="float16"), zeros(64, 64)
    described_dot[(1,)](*(TensorDescriptor(each, each.array.shape, [64, 1], [64, 64]) for each in (a, b)), out)
    np.testing.assert_allclose(out.array[:60], a.array.astype("float32") @ b.array.astype("float32"), atol=1e-3)
    case("tf32")
    tf32_dot[(1,)](normal(16, 16), zeros(16, 16))
    case("pointers in tensors")
    sources, out = [normal(32), normal(32)], zeros(2, 32)
    through_table[(2,)](ints([each.data_ptr() for each in sources], "int64"), out)
    assert (out.array == [each.array for each in sources]).all()
    case("unknown combiner")
    recurrence[(1,)](ints(RANDOM.integers(-3, 4, 64)), ints(range(64)), zeros(64, dtype="int32"))
    case("map_elementwise")
    mapped[(1,)](ints(range(64)), zeros(64, dtype="int32"))
    case("inline PTX")
    count_bits[(1,)](ints(range(64)), zeros(64, dtype="int32"))
    case("smallest remainder")
    modulo_minus_one[(1,)](ints([-128, 5] * 32, "int8"), zeros(64, dtype="int8"))
    case("lock")
    locked_sum[(4,)](normal(4, 32), zeros(32), ints([0]))


@pytest.fixture(scope="module")
def right(check):
    return check(right_kernels, "--budget", "0.01s", status=0)


@pytest.mark.parametrize(
    ("name", "elements"),
    [
        ("plain", 100),
        ("descriptors", 4096),
        ("pointers in tensors", 64),
        ("unknown combiner", 64),
        ("map_elementwise", 64),
        ("inline PTX", 64),
        ("smallest remainder", 64),
    ],
)
def test_a_right_launch_is_held_exactly(right, name, elements):
    (launch,) = launches_of(right, name)
    assert (launch["verdict"], launch["judged_share"], launch["elements"]["exact"]) == ("right", 1, elements)


def test_a_lock_is_no_race(right):
    assert launches_of(right, "lock")[0]["verdict"] == "right"


def test_repeats_share_a_record_that_names_their_line(right):
    (launch,) = launches_of(right, "plain")
    assert (launch["kernel"], launch["count"]) == ("double", 3)
    file, line = launch["caller"].split(":")
    assert "double[(2,)]" in Path(file).read_text().splitlines()[int(line) - 1]


def test_a_large_launch_is_sampled(right):
    (launch,) = launches_of(right, "large")
    assert launch["verdict"] == "right"
    assert 0 < launch["judged_share"] < 0.5
    assert "of its 3000 programs were judged" in launch["reason"]


def test_tf32_gets_a_note(right):
    assert "tf32" in launches_of(right, "tf32")[0]["notes"][0]
    assert launches_of(right, "descriptors")[0]["notes"] == []


def test_nothing_is_written_if_the_compiler_is_right(right):
    assert (right["simulated"], right["obstacles"], list(right["folder"].iterdir())) == ("sm_90", [], [])


# The kernel's own faults. Each kernel is also launched in a way that does no harm.


@triton.jit
def copy_rows(x, out, x_stride, out_stride, width):
    i = tl.arange(0, 32)
    row = tl.load(x + tl.program_id(0) * x_stride + i)
    tl.store(out + tl.program_id(0) * out_stride + i, row, mask=i < width)


@triton.jit
def sum_rows(x, widths, out):
    i = tl.arange(0, 32)
    row = tl.load(x + tl.program_id(0) * 32 + i)
    tl.store(out + tl.program_id(0), tl.sum(tl.where(i < tl.load(widths + tl.program_id(0)), row, 0)))


@triton.jit
def pick(x, rows, out):
    tl.store(out + tl.program_id(0), tl.load(x + tl.load(rows + tl.program_id(0))))


@triton.jit
def far_row(x, out, row, stride):
    tl.store(out, tl.load(x + row * stride))


@triton.jit
def masked_sum(x, out, n):
    i = tl.arange(0, 32)
    tl.store(out, tl.sum(tl.load(x + i, mask=i < n)))


@triton.jit
def split_sum(x, total, n):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.atomic_add(total, tl.sum(tl.load(x + i, mask=i < n)))


@triton.jit
def divide(x, y, out, n):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i) // tl.load(y + i), mask=i < n)


@triton.jit
def weigh(x, weights, out):
    i = tl.arange(0, 32)
    tl.store(out, tl.sum(tl.load(x + i) * tl.load(weights + i)))


@triton.jit
def announce(out, step):
    tl.store(out, 7 + tl.program_id(0) * step)


@triton.jit
def reverse_through_memory(x, scratch, out, WAITS: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(scratch + i, tl.load(x + i))
    if WAITS:
        tl.debug_barrier()
    tl.store(out + i, tl.load(scratch + 127 - i))


@triton.jit
def count_programs(count):
    tl.store(count, tl.load(count) + 1)


@triton.jit
def count_values(x, counts):
    bins = counts + tl.load(x + tl.arange(0, 128))
    tl.store(bins, tl.load(bins) + 1)


@triton.jit
def hinted(x, order, out):
    i = tl.arange(0, 512)
    tl.store(out + i, tl.load(x + tl.max_contiguous(tl.multiple_of(tl.load(order + i), 4), 4)))


@triton.jit
def idle_hint(x, out, start):
    tl.store(out, tl.load(x + tl.multiple_of(start + 1, 16)))


@triton.jit
def accumulate(x, total):
    i = tl.arange(0, 32)
    tl.store(total + i, tl.load(total + i) + tl.load(x + i))


@triton.jit(debug=True)
def insist(x, out):
    value = tl.load(x)
    tl.device_assert(value > 0, "it must be positive")
    tl.store(out, value)


@triton.jit
def assuming(out, n):
    tl.assume(n > 2)
    tl.store(out, n)


@triton.jit
def describe_from(x, out, start):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.make_tensor_descriptor(x + start, [32], [1], [32]).load([0]))


def faulty_kernels():
    def twins(name, launch, wrong, harmless):
        case(name)
        launch(wrong)
        case(f"harmless {name}")
        launch(harmless)

    def view(width):
        return Tensor(normal(4, 48).array[:, :width])

    def pick_in_the_middle(row):
        rows = ints(np.zeros(3001))
        rows.array[1234] = row
        pick[(3001,)](normal(8), rows, zeros(3001))

    def tune(hook):
        total = zeros(32)
        configs = [triton.Config({}, num_warps=1), triton.Config({}, num_warps=1, num_stages=2)]
        hooks = {"pre_hook": lambda *args, **kwargs: total.array.fill(0)} if hook else {}
        triton.autotune(configs, key=[], **hooks)(accumulate)[(1,)](normal(32), total)

    def with_nan(weight):
        x, weights = normal(32), normal(32)
        x.array[5], weights.array[5] = np.nan, weight
        weigh[(1,)](x, weights, zeros(1))

    triton.set_allocator(lambda size, _alignment, _stream: zeros(size, dtype="int8"))
    twins("store beyond", lambda n: double[(2,)](normal(120), zeros(100), n), 101, 100)
    twins("store in a gap", lambda width: copy_rows[(4,)](view(32), view(20), 48, 48, width), 21, 20)
    twins("load in a gap", lambda width: copy_rows[(4,)](view(20), view(32), 48, 48, width), 21, 20)
    rows = Tensor(normal(9, 32).array[:, :20])
    twins("gap in one row", lambda width: sum_rows[(9,)](rows, ints([20] * 4 + [width] + [20] * 4), zeros(9)), 21, 20)
    twins("load beyond the sample", pick_in_the_middle, 1 << 20, 7)
    huge = zeros(2**31 + 2**20, dtype="int8")
    twins("wrap", lambda row: far_row[(1,)](huge, zeros(1, dtype="int8"), row, 3), 715827883, 715827882)
    twins("no other", lambda n: masked_sum[(1,)](normal(33), zeros(1), n), 31, 33)
    twins("no other before an atomic", lambda n: split_sum[(2,)](normal(65), zeros(1), n), 63, 65)
    numbers = ints(range(31, -1, -1))
    twins("zero divisor", lambda n: divide[(1,)](numbers, numbers, zeros(32, dtype="int32"), n), 33, 31)
    twins("NaN", with_nan, 0, 1)
    twins("two writers", lambda step: announce[(2,)](ints([0]), step), 16, 0)
    twins("race", lambda waits: reverse_through_memory[(1,)](normal(128), zeros(128), zeros(128), waits), False, True)
    twins("lost update", lambda programs: count_programs[(programs,)](ints([0])), 4, 1)
    twins("histogram", lambda bins: count_values[(1,)](ints(np.arange(128) % bins), ints([0] * 128)), 32, 128)
    order = np.arange(512)
    twins("hint", lambda each: hinted[(1,)](normal(512), ints(each), zeros(512)), order // 4 * 4, order)
    case("early unlock")
    locked_sum[(4,)](normal(4, 32), zeros(32), ints([0]), True)
    case("idle hint")
    idle_hint[(1,)](normal(8), zeros(1), 2)
    twins("autotuner", tune, False, True)
    twins("assertion", lambda value: insist[(1,)](ints([value]), ints([0])), 0, 1)
    twins("assumption", lambda n: assuming[(1,)](ints([0]), n), 2, 3)
    twins("descriptor", lambda start: describe_from[(1,)](normal(64), zeros(32), start), 3, 4)
    twins("Gluon", launch_gluon(), False, True)


@pytest.fixture(scope="module")
def faulty(check):
    return check(faulty_kernels, "--budget", "0.01s", status=1)


FAULTS = {
    "store beyond": ["writes element 100 of out", "out of bounds", "`tl.store(out + i, 2 *"],
    "store in a gap": ["writes element 20 of out", "no part of the tensor", "strides (48, 1)"],
    "load in a gap": ["depends on element 20 of x", "`row = tl.load("],
    "gap in one row": ["no part of the tensor", "`row = tl.load("],
    "load beyond the sample": ["reads element 1048576 of x", "program (1234, 0, 0)"],
    "wrap": ["overflows int32", "tl.int64"],
    "no other": ["Give the load other="],
    "no other before an atomic": ["Give the load other="],
    "zero divisor": ["division by zero"],
    "NaN": ["NaN because element 5 of x is"],
    "two writers": ["Two stores to element 0 of out race"],
    "race": ["race that changes its result", "tl.debug_barrier()"],
    "lost update": ["race that changes its result"],
    "histogram": ["race that changes its result"],
    "hint": ["A hint", "is false"],
    "autotuner": ['reset_to_zero=["total"]'],
    "assertion": ["assertion", "it must be positive"],
    "assumption": ["`tl.assume(n > 2)`"],
    "descriptor": ["align"],
    "Gluon": ["lacks a wait"],
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_kernels_fault_is_named_and_its_harmless_twin_is_right(faulty, name):
    launch = launches_of(faulty, name)[-1]
    assert launch["verdict"] == "kernel", launch["reason"]
    assert [words for words in FAULTS[name] if words not in launch["reason"]] == [], launch["reason"]
    for twin in launches_of(faulty, f"harmless {name}"):
        assert twin["verdict"] == "right", twin["reason"]


def test_a_broken_lock_does_not_pass(faulty):
    (launch,) = launches_of(faulty, "early unlock")
    assert launch["verdict"] == "not-judged"
    assert "It has a race" in launch["reason"]


def test_a_false_hint_that_does_no_harm_gets_a_note(faulty):
    (launch,) = launches_of(faulty, "idle hint")
    assert launch["verdict"] == "right"
    assert "is false" in launch["notes"][0]


# The faults of Triton 3.6.0. They are negative-division, zero-divisor-crash, llvm-bitcast-crash,
# e5m2-to-bf16 and interpreter-bf16-truncation in corpus/known.


@triton.jit
def secret_buckets(secret_scores, secret_output):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(secret_output + i, (tl.arange(0, 64) - 256) // 4 + tl.load(secret_scores + i))


@triton.jit
def secret_ratio(secret_output, secret_count):
    secret_divisor = 0
    for _ in range(secret_count):
        secret_divisor = -1
    tl.store(secret_output, 1000 // secret_divisor)


@triton.jit
def secret_flag(secret_scores, secret_output):
    x = tl.load(secret_scores)
    tl.store(secret_output, (x + x).to(tl.float16, bitcast=True).to(tl.int1))


SECRET_NUMBER = 0x5EC2E7AB


def miscompiled_kernels():
    secret_buckets[(3,)](ints([SECRET_NUMBER] * 192), zeros(192, dtype="int32"), num_warps=1)
    with pytest.raises(RuntimeError):
        secret_ratio[(1,)](ints([0]), 3)
    scores, flag = zeros(1, dtype="float16"), zeros(1, dtype="int8")
    scores.dtype, flag.dtype = tl.bfloat16, tl.int1
    secret_flag[(1,)](scores, flag)


def test_wrong_code_a_crash_and_an_abort_are_reduced_without_the_users_names_or_data(check):
    results = check(miscompiled_kernels, status=1)
    wrong, crash, abort = results["launches"]
    assert (wrong["kernel"], wrong["verdict"]) == ("secret_buckets", "compiler")
    assert "of secret_output" in wrong["reason"]
    assert (crash["kernel"], crash["verdict"]) == ("secret_ratio", "compiler")
    assert (abort["kernel"], abort["verdict"]) == ("secret_flag", "compiler")
    assert "ABRT" in results["script"]
    assert sorted(each["kind"] for each in results["findings"]) == ["compile-crash", "compile-crash", "wrong-result"]
    stored = b"".join(path.read_bytes() for path in results["folder"].rglob("*") if path.is_file()).lower()
    assert b"tt.func" in stored
    for secret in ("secret_", "check_test", str(SECRET_NUMBER), f"{SECRET_NUMBER:x}"):
        assert secret.encode() not in stored
    assert SECRET_NUMBER.to_bytes(4, "little").lower() not in stored


@triton.jit
def widen(x, out):
    tl.store(out, tl.load(x).to(tl.float8e5, bitcast=True).to(tl.bfloat16).to(tl.float32))


def widened_infinity():
    widen[(1,)](ints([0x7C], "int8"), zeros(1))


def test_a_case_that_needs_the_users_data_is_stored_on_request(check):
    results = check(widened_infinity, "--share-captured", status=1)
    (finding,) = results["findings"]
    assert "7c" in (results["folder"] / finding["dir"] / "case.json").read_text()


def with_ptx_stage(edit):
    backend = triton.backends.backends["nvidia"].compiler
    make_ptx = backend.make_ptx
    backend.make_ptx = lambda *args: edit(make_ptx(*args))


def failing_stage():
    def fail(_ptx):
        raise RuntimeError("the stage has failed")

    with_ptx_stage(fail)
    with pytest.raises(RuntimeError):
        announce[(1,)](ints([0]), 16)


def test_an_exception_of_the_compiler_counts_although_the_script_hides_it(check):
    results = check(failing_stage, status=1, TRITON_ALWAYS_COMPILE="1")
    (launch,) = results["launches"]
    assert (launch["verdict"], results["script"]) == ("compiler", "exit status 0")
    assert "the stage has failed" in launch["reason"]


@triton.jit
def count_up(counters, out):
    tl.store(out + tl.program_id(0), tl.atomic_add(counters + tl.program_id(0), 77))


@triton.jit
def step_in_place(x):
    for _ in range(3):
        tl.store(x, tl.load(x) + 77)


def planted_faults():
    def edit(ptx):
        if "copy_rows" in ptx:  # all programs store their rows to the first
            return re.sub(r"(?s)(.*)mul\.lo\.s32\s+(%r\d+),[^;]*;", r"\1mov.b32 \2, 0;", ptx)
        return ptx.replace(", 77;", ", 78;")

    with_ptx_stage(edit)
    case("a race that only the PTX has")
    copy_rows[(4,)](normal(4, 32), zeros(4, 32), 32, 32, 32)
    case("beside a harmless race")
    step_in_place[(1,)](ints([0]))
    case("atomics that do not meet")
    count_up[(2,)](ints([0, 0]), ints([0, 0]))


def test_wrong_ptx_is_not_put_down_to_a_race_or_to_the_order_of_atomics(check, tmp_path):
    results = check(planted_faults, status=1, TRITON_CACHE_DIR=str(tmp_path))
    assert [each["verdict"] for each in results["launches"]] == ["compiler"] * 3, results["launches"]


@triton.jit
def to_bf16(x, out):
    tl.store(out, tl.load(x).to(tl.bfloat16).to(tl.float32))


def interpreted_kernels():
    for name, value in (("exact", 1.5), ("rounded", 1.005859375)):
        case(name)
        out = zeros(1)
        to_bf16[(1,)](ints([value], "float32"), out)
        print(name, out.array[0])


def test_the_interpreter_is_blamed_and_the_script_gets_its_results(check):
    results = check(interpreted_kernels, status=1, TRITON_INTERPRET="1")
    assert [each["verdict"] for each in results["launches"]] == ["right", "interpreter"]
    assert "exact 1.5\nrounded 1.0\n" in results["stderr"]
    assert [(each["backend"], each["kind"]) for each in results["findings"]] == [("interpreter", "wrong-result")]


# What cannot be judged, and the text.


@triton.jit
def read_in_ptx(out):
    tl.store(out, tl.inline_asm_elementwise("ld.global.b32 $0, [$1];", "=r,l", [out + 1], tl.int32, False, 1))


def unjudged_kernel():
    double[(2,)](normal(100), zeros(100), 100)
    read_in_ptx[(1,)](ints([0, 5]))


def test_a_launch_that_is_not_judged_has_a_reason_and_status_3(check):
    lines = check(unjudged_kernel, status=3, as_json=False).splitlines()
    assert lines[1].split() == ["double", "right", "1", "launch;", "held", "exactly"]
    assert lines[2].split() == ["read_in_ptx", "not-judged", "1", "launch"]
    assert "Its values were not checked, since" in lines[5]
    assert lines[-1] == "1 of the launches could not be judged."


def failing_script():
    double[(2,)](normal(100), zeros(100), 100)
    sys.exit(7)


def test_a_script_that_fails_does_not_pass(check):
    results = check(failing_script, status=3)
    assert results["launches"][0]["verdict"] == "right"
    assert "exit status 7" in results["obstacles"][0]


def test_a_script_without_launches_does_not_pass(cli, tmp_path):
    (tmp_path / "idle.py").write_text("import sys\nprint(sys.argv[1:])")
    done = cli("check", "idle.py", "--steps", "3", "--", "--json")
    assert done.returncode == 3
    assert "['--steps', '3', '--json']" in done.stdout
    assert "launched no Triton kernel" in done.stdout


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["missing.py"],
        ["--arch", "sm_1", __file__],
        ["--arch", "Ascend910B4", __file__],
        ["--backend", "interpreter", __file__],
        ["--backend", "cuda", "--arch", "sm_90", __file__],
        ["--budget", "soon", __file__],
        ["--known", "missing", __file__],
    ],
)
def test_bad_usage(cli, words):
    done = cli("check", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr


def with_pytorch():
    import torch  # noqa: PLC0415

    case("cuda")
    x = torch.randn(100, device="cuda")
    out = torch.empty_like(x)
    double[(2,)](x, out, 100)
    assert out.is_cuda
    assert torch.cuda.get_device_capability() == (9, 0)
    assert torch.equal(out, 2 * x)
    for name, make in (("empty", torch.empty), ("zeros", torch.zeros)):
        case(name)
        accumulate[(1,)](x, make(32, device="cuda"))
    case("copy")
    copy_rows[(1,)](torch.empty(32, device="cuda"), out, 32, 32, 32)


def test_pytorch_needs_no_gpu_and_unwritten_memory_is_seen(check):
    pytest.importorskip("torch")
    results = check(with_pytorch, status=1)
    verdicts = {name: launches_of(results, name)[0]["verdict"] for name in ("cuda", "empty", "zeros", "copy")}
    assert verdicts == {"cuda": "right", "empty": "kernel", "zeros": "right", "copy": "right"}
    assert "nothing has written since torch.empty" in launches_of(results, "empty")[0]["reason"]


if __name__ == "__main__":
    globals()[sys.argv[1]]()
