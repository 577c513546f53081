import os
import pickle
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tridiff


def test_the_module_agrees_with_the_executable(cli, tmp_path):
    case = tridiff.generate(2**64 - 1, np.int64(3), profile="fp8", input_sets=2, arch="sm_89")
    cli("gen", "--seed", 2**64 - 1, "--index=3", "--profile=fp8", "--input-sets=2", "--arch=sm_89", "--out=case.json")
    assert case.text() == (tmp_path / "case.json").read_text()
    assert tridiff.show(case) == cli("show", "case.json").stdout
    assert tridiff.generate(7).text() == cli("gen", "--seed", 7).stdout
    assert cli("--version").stdout == f"tridiff {tridiff.__version__}\n"


def test_a_case_survives_saving_parsing_and_pickling(tmp_path):
    case = tridiff.generate(1)
    case.save(tmp_path / "case.json")
    copies = [
        tridiff.load(tmp_path),
        tridiff.Case.load(str(tmp_path / "case.json")),
        tridiff.Case.parse(case.text()),
        pickle.loads(pickle.dumps(case)),
    ]
    assert {copy.text() for copy in copies} == {case.text()}


def test_properties(cast_file):
    case = tridiff.load(cast_file())
    assert (case.grid, case.input_sets, case.params, case.note) == ((1, 1, 1), 1, ["in0", "out0"], "")
    assert case.options["num_warps"] == 4
    assert "def kernel(in0, out0)" in case.source()
    with pytest.raises(AttributeError):
        case.grid = (2, 1, 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tridiff.generate(-1), "seed takes a whole number"),
        (lambda: tridiff.generate(2**64), "seed takes a whole number"),
        (lambda: tridiff.generate(1, input_sets=0), "input_sets takes"),
        (lambda: tridiff.generate(1, profile="fp9"), "fp9"),
        (lambda: tridiff.load("absent.json"), "cannot read absent.json"),
        (lambda: tridiff.load(os.fsdecode(b"\xff.json")), r"cannot read \\xff.json"),
        (lambda: tridiff.Case.parse("{"), "JSON"),
        (lambda: tridiff.run(tridiff.generate(1), backends=["tpu"]), "unknown backend 'tpu'"),
        (lambda: tridiff.run(tridiff.generate(1), backends=[]), "empty"),
    ],
)
def test_bad_input_is_a_value_error(call, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        call()
    assert raised.type is tridiff.BadInput


def test_run_reports_the_backend_that_is_wrong(cast_file):
    result = tridiff.run(tridiff.load(cast_file("3f80c000")), ["interpreter", "cuda-compile"], arch="sm_80")
    assert (result.passed, bool(result), result.skips) == (False, False, [])
    (failure,) = result.failures
    assert (failure.backend, failure.kind) == ("interpreter", "wrong-result")
    assert "0x3f81" in failure.explanation


def test_a_case_that_nothing_ran_has_not_passed(cast_file):
    result = tridiff.run(tridiff.load(cast_file(to="fp8e4b8")), ["cuda-compile"])
    assert (result.passed, result.failures) == (False, [])
    assert [(skip.backend, skip.reason) for skip in result.skips] == [("cuda-compile", "lacks an op")]


def test_run_releases_the_gil(cast_file, tmp_path):
    # This toolchain starts only once the main thread has answered it, which takes the GIL.
    toolchain = tmp_path / "python"
    toolchain.write_text(
        f"#!{sys.executable}\n"
        "import os, pathlib, sys, time\n"
        "pathlib.Path(__file__).with_name('asked').touch()\n"
        "for _ in range(3000):\n"
        "    if pathlib.Path(__file__).with_name('answered').exists():\n"
        "        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"
        "    time.sleep(0.01)\n"
    )
    toolchain.chmod(0o755)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(tridiff.run, tridiff.load(cast_file()), ["interpreter"], toolchain)
        while not (running.done() or (tmp_path / "asked").exists()):
            time.sleep(0.01)
        (tmp_path / "answered").touch()
    result = running.result()
    assert (result.passed, result.backends, result.failures) == (True, ["interpreter"], [])


def test_a_python_without_triton(cast_file, bare_python):
    with pytest.raises(tridiff.CannotTest, match="cannot import triton"):
        tridiff.run(tridiff.load(cast_file()), toolchain=bare_python)


@pytest.mark.usefixtures("without_gpu")
def test_cuda_without_a_gpu(cast_file):
    with pytest.raises(tridiff.CannotTest, match="the backend cuda is not available"):
        tridiff.run(tridiff.load(cast_file()), backends=["cuda"])


def test_the_module_finds_its_files_as_pip_target_lays_them(cast_file, bare_python, tmp_path):
    shutil.copytree(Path(tridiff.__file__).parent, tmp_path / "tridiff")
    script = "import sys, tridiff; tridiff.run(tridiff.load(sys.argv[1]))"

    def error():
        return subprocess.run([bare_python, "-c", script, cast_file()], cwd=tmp_path, capture_output=True).stderr

    assert b"there is no share/tridiff" in error()
    shutil.copytree(Path(sys.prefix, "share", "tridiff"), tmp_path / "share" / "tridiff")
    # Only a worker can say this, and it names the default toolchain.
    assert f"{bare_python} cannot import triton".encode() in error()


@pytest.mark.parametrize(
    ("source", "target", "rounding", "bits", "expected"),
    [
        # 1, the ties 1.0625 and 1.1875, a carry into the exponent, saturation, -0
        ("fp32", "fp8e4nv", "rtne", [0x3F800000, 0x3F880000, 0x3F980000], [0x38, 0x38, 0x3A]),
        ("fp32", "fp8e4nv", "rtne", [0x3FFF0000, 0x7F800000, 0x80000000], [0x40, 0x7E, 0x80]),
        ("fp32", "bf16", "rtne", [0x3F80C000], [0x3F81]),
        ("fp32", "bf16", "rtz", [0x3F80C000], [0x3F80]),
        ("fp8e5", "fp64", "rtne", [0xFC], [0xFFF0000000000000]),
        ("int8", "int32", "rtne", [0xFF], [0xFFFFFFFF]),
        ("fp16", "int1", "rtne", [0x8000, 0x0001], [0, 1]),
        ("fp16", "fp16", "rtne", [0x7E01], [0x7E01]),
    ],
)
def test_convert(source, target, rounding, bits, expected):
    assert tridiff.convert(bits, source, target, rounding=rounding).tolist() == expected


def test_convert_agrees_with_numpy_on_every_fp16():
    bits = np.arange(1 << 16, dtype=np.uint16)
    expected = bits.view(np.float16).astype(np.float32)
    result = tridiff.convert(bits, "fp16", "fp32")
    assert result.dtype == np.uint32
    nan = np.isnan(expected)
    assert np.array_equal(np.isnan(result.view(np.float32)), nan)
    assert np.array_equal(result[~nan], expected.view(np.uint32)[~nan])


@pytest.mark.parametrize(
    "bits",
    [
        np.arange(24, dtype=np.uint8).reshape(2, 3, 4).T[::-2],
        np.array([1, -100], dtype=np.int8),
        np.array([1, 200], dtype=">i4"),
        np.uint8(7),
        np.empty((0, 3)),
    ],
    ids=["strided", "signed", "big-endian", "scalar", "empty"],
)
def test_convert_takes_any_layout_and_keeps_the_shape(bits):
    np.testing.assert_array_equal(
        tridiff.convert(bits, "fp8e5", "fp16"), bits.astype(np.uint8).astype(np.uint16) << 8, strict=True
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0x100], "fp8e5", "fp32"), "0x100 is not a bit pattern of fp8e5"),
        (([-1], "fp16", "fp32"), "-0x1 is not a bit pattern of fp16"),
        ((np.ones(2, np.float32), "fp32", "fp16"), r"not float32 values.*view\('uint32'\)"),
        ((["1"], "fp32", "fp16"), "as integers"),
        (([0, 0x7F800000], "fp32", "int32"), r"0x7f800000 \(inf\).*no defined result \(element 1"),
        (([0], "float32", "fp16"), "unknown type 'float32'.*fp32"),
        (([0], "fp32", "fp16", "up"), "unknown rounding 'up'"),
        (([0], "fp16", "fp32", "rtz"), "only for a float to a narrower float"),
        (([0], "int8", "fp8e5"), "no conversion from int8 to fp8e5"),
    ],
)
def test_convert_refuses(arguments, cause):
    with pytest.raises(tridiff.BadInput, match=cause):
        tridiff.convert(*arguments)
