"""Kernels in the style that people write. As a script this launches them: on a GPU if there is one, else on NumPy."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from host_tensors import Tensor


@triton.jit
def vector_add(x, y, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < n
    tl.store(out + offsets, tl.load(x + offsets, mask=inside) + tl.load(y + offsets, mask=inside), mask=inside)


@triton.jit
def softmax(x, out, stride, rows, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        values = tl.load(x + row * stride + column, mask=column < columns, other=-float("inf"))
        powers = tl.exp(values - tl.max(values, axis=0))
        tl.store(out + row * stride + column, powers / tl.sum(powers, axis=0), mask=column < columns)


@triton.jit
def layer_norm(x, out, weight, bias, means, scales, stride, n, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    x += row * stride
    total = tl.zeros([BLOCK], dtype=tl.float32)
    for start in range(0, n, BLOCK):
        column = start + tl.arange(0, BLOCK)
        total += tl.load(x + column, mask=column < n, other=0.0).to(tl.float32)
    mean = tl.sum(total, axis=0) / n
    squares = tl.zeros([BLOCK], dtype=tl.float32)
    for start in range(0, n, BLOCK):
        column = start + tl.arange(0, BLOCK)
        centred = tl.where(column < n, tl.load(x + column, mask=column < n, other=0.0).to(tl.float32) - mean, 0.0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares, axis=0) / n + eps)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)
    for start in range(0, n, BLOCK):
        column = start + tl.arange(0, BLOCK)
        inside = column < n
        normal = (tl.load(x + column, mask=inside, other=0.0).to(tl.float32) - mean) * scale
        y = normal * tl.load(weight + column, mask=inside) + tl.load(bias + column, mask=inside)
        tl.store(out + row * stride + column, y, mask=inside)


def autotuned(kernel):
    tilings = [(64, 64, 32, 4, 3), (128, 64, 64, 8, 4), (32, 32, 32, 2, 2)]
    configs = [
        triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=warps, num_stages=stages)
        for m, n, k, warps, stages in tilings
    ]
    return triton.autotune(configs, key=["M", "N", "K"])(kernel)


@triton.jit
def matmul(a, b, c, M, N, K, a_stride, b_stride, c_stride, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    across = tl.cdiv(N, BN)
    rows = tl.program_id(0) // across * BM + tl.arange(0, BM)
    columns = tl.program_id(0) % across * BN + tl.arange(0, BN)
    inner = tl.arange(0, BK)
    a += (rows % M)[:, None] * a_stride + inner[None, :]
    b += inner[:, None] * b_stride + (columns % N)[None, :]
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for k in range(0, tl.cdiv(K, BK)):
        left = tl.load(a, mask=inner[None, :] < K - k * BK, other=0.0)
        right = tl.load(b, mask=inner[:, None] < K - k * BK, other=0.0)
        total += tl.dot(left, right)
        a += BK
        b += BK * b_stride
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * c_stride + columns[None, :], total.to(tl.float16), mask=inside)


@triton.jit
def quantize(x, out, scales, group, eps, LARGEST: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    start = tl.program_id(0).to(tl.int64) * group
    values = tl.load(x + start + i, mask=i < group, other=0.0).to(tl.float32)
    scale = tl.maximum(tl.max(tl.abs(values)), eps) / LARGEST
    tl.store(out + start + i, tl.clamp(values / scale, -LARGEST, LARGEST).to(out.dtype.element_ty), mask=i < group)
    tl.store(scales + tl.program_id(0), scale)


@triton.jit
def attention(q, k, v, out, scale, length, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * length * D
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    features = tl.arange(0, D)
    queries = tl.load(q + head + rows[:, None] * D + features[None, :])
    largest = tl.full([BM], -float("inf"), tl.float32)
    weight = tl.zeros([BM], tl.float32)
    total = tl.zeros([BM, D], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * BM, BN):
        columns = start + tl.arange(0, BN)
        tile = head + columns[:, None] * D + features[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + tile))) * (scale * 1.44269504)
        scores = tl.where(rows[:, None] >= columns[None, :], scores, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        powers = tl.math.exp2(scores - new_largest[:, None])
        decay = tl.math.exp2(largest - new_largest)
        weight = weight * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(tl.float16), tl.load(v + tile), total * decay[:, None])
        largest = new_largest
    tl.store(out + head + rows[:, None] * D + features[None, :], (total / weight[:, None]).to(tl.float16))


def launch_all(seed, scale):
    """`scale` is 1 for small sizes."""
    random = np.random.default_rng(seed)

    def tensor(*shape, dtype="float32"):
        array = random.standard_normal(shape).astype(dtype if dtype[:6] != "float8" else np.uint8)
        if os.environ.get("TRITON_INTERPRET") == "1":
            return Tensor(array, tl.float8e4nv if dtype[:6] == "float8" else getattr(tl, dtype))
        import torch  # noqa: PLC0415

        return torch.from_numpy(array).cuda().view(getattr(torch, dtype))

    n = 2500 * scale
    vector_add[(triton.cdiv(n, 1024),)](tensor(n), tensor(n), tensor(n), n, BLOCK=1024)
    rows, n = 8 * scale, 195 * scale
    softmax[(rows // 2,)](tensor(rows, n), tensor(rows, n), n, rows, n, BLOCK=triton.next_power_of_2(n))
    for dtype in ("float32", "float16"):
        n = 250 * scale
        tensors = [tensor(*shape, dtype=dtype) for shape in ((rows, n), (rows, n), (n,), (n,))]
        layer_norm[(rows,)](*tensors, tensor(rows), tensor(rows), n, n, 1e-5, BLOCK=256)
    m, n, k = 50 * scale, 48 * scale, 112 * scale
    matrices = [tensor(*shape, dtype="float16") for shape in ((m, k), (k, n), (m, n))]
    grid = lambda tiling: (triton.cdiv(m, tiling["BM"]) * triton.cdiv(n, tiling["BN"]),)  # noqa: E731
    autotuned(matmul)[grid](*matrices, m, n, k, k, n, n)
    groups = 16 * scale
    codes = tensor(groups, 128, dtype="float8_e4m3fn")
    quantize[(groups,)](tensor(groups, 128, dtype="float16"), codes, tensor(groups), 128, 1e-10, 448.0, 128)
    length = 128 * scale
    heads = [tensor(2, length, 64, dtype="float16") for _ in range(4)]
    attention[(length // 64, 2)](*heads, 0.125, length, 64, 64, 64)


def train_a_small_model(seed):
    """One step of a transformer block, through torch.compile."""
    import torch  # noqa: PLC0415

    class Block(torch.nn.Module):
        def __init__(self, width=128):
            super().__init__()
            self.embed = torch.nn.Embedding(100, width)
            self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(width) for _ in range(2))
            sizes = ((width, 3 * width), (width, 2 * width), (2 * width, width), (width, 100))
            self.qkv, self.up, self.down, self.head = (torch.nn.Linear(*size) for size in sizes)

        def forward(self, tokens):
            x = self.embed(tokens)
            q, k, v = self.qkv(self.norms[0](x)).chunk(3, -1)
            x = x + torch.softmax(q @ k.transpose(1, 2) / 11, -1) @ v
            x = x + self.down(torch.nn.functional.gelu(self.up(self.norms[1](x))))
            return torch.nn.functional.cross_entropy(self.head(x.relu()).flatten(0, 1), tokens.flatten())

    torch.manual_seed(seed)
    torch.compile(Block().cuda())(torch.randint(100, (4, 48), device="cuda")).backward()


# Each changes one instruction, the last of its kind in a kernel's PTX.
FAULTS = {
    "add": r"s/(.*\s)add(\.rn)?\.f32(\s)/\1sub.f32\3/",
    "multiply": r"s/(.*\s)(mul(\.rn)?|div\.full)\.f32(\s)/\1max.f32\4/",
    "pack": r"s/(.*cvt\.rn\.\S*x2\.f32\s+%\w+), (%\w+), (%\w+)/\1, \3, \2/",
    "store": r"s/(.*st\.global\S*\.b32 [^;]*\], \{ )%\w+/\10x3f9d70a4/",
}


def kernels_of(result):
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["kernels"]


def assert_held_closely(kernels):
    for kernel in kernels:
        assert kernel["exact"] + kernel["within_tolerance"] >= 0.95 * kernel["written"] > 0, kernel


def test_they_are_held_closely_and_raise_no_false_alarm(cli, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    kernels = kernels_of(cli("capture", __file__, "--out", "cases", "--json"))
    names = [Path(kernel["file"]).name.partition("-")[0] for kernel in kernels]
    assert names == ["attention", *["layer_norm"] * 2, *["matmul"] * 3, "quantize", "softmax", "vector_add"]
    assert_held_closely(kernels)
    # The interpreter converts to fp8 wrongly.
    files = [kernel["file"] for kernel in kernels if "quantize" not in kernel["file"]]
    result = cli("run", *files, "--trust-source", "--backend", "interpreter", "--known", "none")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("on interpreter: passes") == len(files)


@pytest.mark.parametrize("what", ["kernels", "model"])
def test_on_a_gpu_they_pass_and_a_planted_fault_is_caught(cli, tmp_path, monkeypatch, what):
    torch = pytest.importorskip("torch", reason="it launches with PyTorch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    kernels = kernels_of(cli("capture", __file__, what, "0", "4", "--out", "cases", "--json"))
    print(*kernels, sep="\n")
    assert_held_closely(kernels)
    run = ["run", "cases", "--trust-source", "--backend", "cuda", "--known", "none"]
    result = cli(*run)
    assert result.returncode == 0, result.stdout + result.stderr
    real = Path(triton.__path__[0], "backends/nvidia/bin/ptxas")
    caught = set()
    for name, edit in FAULTS.items():
        stand_in = tmp_path / f"ptxas-{name}"
        # The backend's self-test must still pass.
        spare = 'grep -q "^def kernel(in0, n0" "$TMPDIR/kernel/kernel.py"'
        plant = f"for each; do case $each in *.ptx) sed -i -z -E '{edit}' \"$each\";; esac; done"
        stand_in.write_text(f'#!/bin/sh\n{spare} || {plant}\nexec "{real}" "$@"\n')
        stand_in.chmod(0o755)
        monkeypatch.setenv("TRITON_PTXAS_PATH", str(stand_in))
        failing = re.findall(r"(\S+) on cuda: wrong-result", cli(*run).stdout)
        print(f"The fault '{name}' shows in {len(failing)} of {len(kernels)} cases.")
        caught |= set(failing)
    # In some configuration, the last instruction of a kind may serve only lanes that are masked off.
    assert {file.partition("-")[0] for file in caught} == {kernel["file"].partition("-")[0] for kernel in kernels}


if __name__ == "__main__":
    what, seed, scale = sys.argv[1:] or ("kernels", 0, 1)
    if what == "model":
        train_a_small_model(int(seed))
    else:
        launch_all(int(seed), int(scale))
