"""Launches that are right or cannot be judged, and what the command prints."""

import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from host_tensors import RANDOM, case, ints, normal, zeros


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
def modulo_minus_one(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) % -1)


@triton.jit
def top_two(logits, weights, choices):
    i = tl.arange(0, 16)
    scores = tl.softmax(tl.load(logits + i))
    for k in range(2):
        best = tl.argmax(scores, 0)
        tl.store(weights + k, tl.max(scores))
        tl.store(choices + k, best)
        scores = tl.where(i == best, 0.0, scores)


@triton.jit
def sinkhorn(x, out):
    square = tl.arange(0, 4)[:, None] * 4 + tl.arange(0, 4)[None, :]
    weights = tl.exp(tl.load(x + square))
    for _ in range(20):
        weights /= tl.sum(weights, 0)[None, :]
        weights /= tl.sum(weights, 1)[:, None]
    tl.store(out + square, weights)


@triton.jit
def running_sum(x, out):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.cumsum(tl.load(x + i)))


@triton.jit
def norms(x, out):
    rows = tl.arange(0, 2)
    tile = tl.load(x + rows[:, None] * 2048 + tl.arange(0, 2048)[None, :])
    tl.store(out + rows, tl.sum(tile * tile, 1))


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
    case("top two")
    top_two[(1,)](normal(16), zeros(2), ints([0, 0]))
    case("long chain")
    sinkhorn[(1,)](normal(4, 4), zeros(4, 4))
    case("long scan")
    running_sum[(1,)](normal(128), zeros(128))
    case("sum in 16 bits")
    norms[(1,)](normal(2, 2048, dtype="float16"), zeros(2, dtype="float16"))
    case("smallest remainder")
    modulo_minus_one[(1,)](ints([-128, 5] * 32, "int8"), zeros(64, dtype="int8"))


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
    (launch,) = right.of(name)
    assert (launch["verdict"], launch["judged_share"], launch["elements"]["exact"]) == ("right", 1, elements)


@pytest.mark.parametrize("name", ["top two", "long chain", "long scan", "sum in 16 bits"])
def test_an_estimate_holds_what_ranges_cannot(right, name):
    (launch,) = right.of(name)
    assert (launch["verdict"], launch["elements"]["wider"], launch["elements"]["not_held"]) == ("right", 0, 0)
    assert launch["estimated"] > 0


def test_repeats_share_a_record_that_names_their_line(right):
    (launch,) = right.of("plain")
    assert (launch["kernel"], launch["count"]) == ("double", 3)
    file, line = launch["caller"].split(":")
    assert "double[(2,)]" in Path(file).read_text().splitlines()[int(line) - 1]


def test_a_large_launch_is_sampled(right):
    (launch,) = right.of("large")
    assert launch["verdict"] == "right"
    assert 0 < launch["judged_share"] < 0.5
    assert "of its 3000 programs" in launch["reason"]


def test_tf32_gets_a_note(right):
    assert "tf32" in right.of("tf32")[0]["notes"][0]
    assert right.of("descriptors")[0]["notes"] == []


def test_nothing_is_written_if_the_compiler_is_right(right):
    assert (right["simulated"], right["obstacles"], list(right["folder"].iterdir())) == ("sm_90", [], [])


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


if __name__ == "__main__":
    globals()[sys.argv[1]]()
