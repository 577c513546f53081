"""Triton's faults. Those of 3.6.0 are negative-division, zero-divisor-crash, llvm-bitcast-crash, e5m2-to-bf16 and
interpreter-bf16-truncation in corpus/known.
"""

import re
import sys

import pytest
import triton
import triton.language as tl
from host_tensors import case, ints, normal, zeros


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
    for secret in ("secret_", "faults_test", str(SECRET_NUMBER), f"{SECRET_NUMBER:x}"):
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


@triton.jit
def seven(out):
    tl.store(out, 7)


def failing_stage():
    def fail(_ptx):
        raise RuntimeError("the stage has failed")

    with_ptx_stage(fail)
    with pytest.raises(RuntimeError):
        seven[(1,)](ints([0]))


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


@triton.jit
def move_rows(x, out, x_stride, out_stride):
    i = tl.arange(0, 32)
    tl.store(out + tl.program_id(0) * out_stride + i, tl.load(x + tl.program_id(0) * x_stride + i))


def planted_faults():
    def edit(ptx):
        if "move_rows" in ptx:  # all programs store their rows to the first
            return re.sub(r"(?s)(.*)mul\.lo\.s32\s+(%r\d+),[^;]*;", r"\1mov.b32 \2, 0;", ptx)
        return ptx.replace(", 77;", ", 78;")

    with_ptx_stage(edit)
    case("a race that only the PTX has")
    move_rows[(4,)](normal(4, 32), zeros(4, 32), 32, 32)
    case("beside a harmless race")
    step_in_place[(1,)](ints([0]))
    case("atomics that do not meet")
    count_up[(2,)](ints([0, 0]), ints([0, 0]))


def test_wrong_ptx_is_not_put_down_to_a_race_or_to_the_order_of_atomics(check, tmp_path):
    results = check(planted_faults, status=1, TRITON_CACHE_DIR=str(tmp_path))
    assert [each["verdict"] for each in results["launches"]] == ["compiler"] * 3, results["launches"]


@triton.jit
def least_likely(logits, out):
    tl.store(out, tl.argmin(tl.exp(tl.load(logits + tl.arange(0, 16)) * 3.0), 0))


def planted_sign():
    with_ptx_stage(lambda ptx: ptx.replace("0f40400000", "0fC0400000"))
    least_likely[(1,)](normal(16), ints([0]))


def test_an_output_that_misses_its_estimate_does_not_pass(check, tmp_path):
    (launch,) = check(planted_sign, status=3, TRITON_CACHE_DIR=str(tmp_path))["launches"]
    assert (launch["verdict"], "the estimate is" in launch["reason"]) == ("not-judged", True)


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


if __name__ == "__main__":
    globals()[sys.argv[1]]()
