"""The features of kernels as people write them, compiled by the real Triton."""

import importlib
from pathlib import Path

import pytest
import triton
import triton.language as tl


@triton.jit
def copy(a, b, n, SIZE: tl.constexpr):
    i = tl.arange(0, SIZE)
    tl.store(b + i, tl.load(a + i))


@triton.jit
def matmul(a, b, n, SIZE: tl.constexpr):
    i = tl.arange(0, SIZE)
    tile = i[:, None] * SIZE + i[None, :]
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for k in range(n):
        total = tl.dot(tl.load(a + tile + k * 4096), tl.load(b + tile + k * 4096), total)
    tl.store(b + i, tl.sum(total, 1).to(tl.float16))


@triton.jit
def tiled_copy(a, b, n, SIZE: tl.constexpr):
    source = tl.make_tensor_descriptor(a, [n, SIZE], [SIZE, 1], [SIZE, SIZE])
    tl.make_tensor_descriptor(b, [n, SIZE], [SIZE, 1], [SIZE, SIZE]).store([0, 0], source.load([0, 0]))


@pytest.fixture
def features_of(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    adapter, features, kernels = map(importlib.import_module, ("adapter", "features", "kernels"))
    adapter.compile_for("cuda", 90)

    def read(kernel, size):
        pointer = kernels.Pointer("fp16", 0)
        asm = kernel.run(pointer, pointer, 7, size, grid=(1,), warmup=True).asm
        return set(features.read(asm["ttgir"], asm["ptx"]))

    return read


@pytest.mark.parametrize(
    ("kernel", "size", "paths"),
    [
        (copy, 32, set()),
        (copy, 1024, {"vector_load"}),
        (matmul, 32, {"async_copy", "layout_conversion"}),
        (matmul, 64, {"wgmma", "async_copy", "layout_conversion"}),
        (tiled_copy, 32, {"tma"}),
    ],
)
def test_paths(features_of, kernel, size, paths):
    assert {name.removeprefix("reached ") for name in features_of(kernel, size) if name.startswith("reached ")} == paths


def test_each_kind_of_feature(features_of):
    assert features_of(matmul, 64) >= {
        "op tt.reduce f32 nvidia_mma3 slice.nvidia_mma3",
        "op arith.cmpi slt",
        "layout tt.store blocked:lw:copied:fast",
        "convert slice.nvidia_mma3 blocked:lw:copied:fast",
        "in scf.for ttng.warp_group_dot",
        "use tt.reduce arith.truncf",
        "pipeline 3 f16",
        "ptx wgmma.mma_async.sync.aligned.m64nk16.f32.f16.f16",
    }


def test_a_size_alone_is_no_feature(features_of):
    assert features_of(copy, 16384) == features_of(copy, 8192)
