"""The kernel's own faults. Each kernel is also launched in a way that does no harm."""

import sys

import numpy as np
import pytest
import triton
import triton.language as tl
from host_tensors import Tensor, case, ints, normal, zeros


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


@triton.jit
def double(x, out, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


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
def route(logits, weights, choice, n):
    i = tl.arange(0, 16)
    scores = tl.sigmoid(tl.load(logits + i, mask=i < n))
    tl.store(weights + i, scores, mask=i < n)
    tl.store(choice, tl.argmax(scores, 0))


@triton.jit
def route_unmasked(logits, choice):
    tl.store(choice, tl.argmax(tl.sigmoid(tl.load(logits + tl.arange(0, 16))), 0))


@triton.jit
def scatter(slots, cache):
    tl.store(cache + tl.load(slots + tl.program_id(0)), 1.0)


@triton.jit
def search(keys, out, wanted, step):
    low, high = 0, 16
    while low < high:
        middle = (low + high) // 2
        if tl.load(keys + middle) < wanted:
            low = middle + step
        else:
            high = middle
    tl.store(out, low)


@triton.jit
def negate(x):
    tl.store(x, ~tl.load(x))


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

    def undo(trials):
        configs = [triton.Config({}, num_warps=1, num_stages=stages + 1) for stages in range(trials)]
        triton.autotune(configs, key=[])(negate)[(1,)](ints([5]))

    def scatter_to(slot):
        slots = ints(np.arange(3001))
        slots.array[1234] = slot
        scatter[(3001,)](slots, Tensor(zeros(2, 3001).array[1]))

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
    case("lock")
    locked_sum[(4,)](normal(4, 32), zeros(32), ints([0]))
    case("early unlock")
    locked_sum[(4,)](normal(4, 32), zeros(32), ints([0]), True)
    case("idle hint")
    idle_hint[(1,)](normal(8), zeros(1), 2)
    twins("autotuner", tune, False, True)
    twins("trials that undo each other", undo, 2, 1)
    logits = Tensor(np.linspace(-3, 3, 17, dtype="float32"))
    twins("no other before argmax", lambda n: route[(1,)](logits, zeros(17), ints([0]), n), 12, 17)
    twins("view before argmax", lambda n: route_unmasked[(1,)](Tensor(logits.array[:n]), ints([0])), 12, 16)
    twins("store before a view", scatter_to, -1, 1234)
    twins("endless loop", lambda step: search[(1,)](ints(range(16)), ints([0]), 5, step), 0, 1)
    twins("grid", lambda rows: announce[(1, rows)](ints([0]), 0), 70000, 3)
    case("one warp's histogram")
    count_values[(1,)](ints(np.arange(128) // 2), ints([0] * 128))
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
    "trials that undo each other": ['restore_value=["x"]'],
    "no other before argmax": ["Give the load other="],
    "view before argmax": ["depends on element 12 of logits"],
    "store before a view": ["writes element -1 of cache", "program (1234, 0, 0)"],
    "endless loop": ["never ends"],
    "grid": ["70000 programs along axis 1", "65535"],
    "assertion": ["assertion", "it must be positive"],
    "assumption": ["`tl.assume(n > 2)`"],
    "descriptor": ["align"],
    "Gluon": ["lacks a wait"],
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_kernels_fault_is_named_and_its_harmless_twin_is_right(faulty, name):
    launch = faulty.of(name)[-1]
    assert launch["verdict"] == "kernel", launch["reason"]
    assert [words for words in FAULTS[name] if words not in launch["reason"]] == [], launch["reason"]
    for twin in faulty.of(f"harmless {name}"):
        assert twin["verdict"] == "right", twin["reason"]


def test_a_lock_is_no_race_and_a_broken_one_does_not_pass(faulty):
    assert faulty.of("lock")[0]["verdict"] == "right"
    (launch,) = faulty.of("early unlock")
    assert launch["verdict"] == "not-judged"
    assert "It has a race" in launch["reason"]


def test_lanes_that_update_one_element_alike_get_a_note(faulty):
    (launch,) = faulty.of("one warp's histogram")
    assert (launch["verdict"], "updated only once" in launch["notes"][0]) == ("right", True)


def test_a_kernel_from_tritons_cache_is_placed_in_its_own_file(cli, tmp_path, monkeypatch, host_tensors):
    monkeypatch.setenv("PYTHONPATH", host_tensors["PYTHONPATH"])
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    script = "from host_tensors import *\nimport triton\n@triton.jit\ndef beyond(x):\n    tl.store(x + 1, 0.0)\n"
    for name in ("first.py", "copy.py"):
        (tmp_path / name).write_text(script + "beyond[(1,)](zeros(1))")
        assert f"{name}:5 `tl.store(x + 1, 0.0)`" in cli("check", name, "--arch", "sm_90").stdout


def test_a_false_hint_that_does_no_harm_gets_a_note(faulty):
    (launch,) = faulty.of("idle hint")
    assert launch["verdict"] == "right"
    assert "is false" in launch["notes"][0]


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
    verdicts = {name: results.of(name)[0]["verdict"] for name in ("cuda", "empty", "zeros", "copy")}
    assert verdicts == {"cuda": "right", "empty": "kernel", "zeros": "right", "copy": "right"}
    assert "nothing has written since torch.empty" in results.of("empty")[0]["reason"]


if __name__ == "__main__":
    globals()[sys.argv[1]]()
