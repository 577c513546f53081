"""Launches 20 kernels, or as many as its argument says: five kinds at four sizes. SLOWED names one to get more work."""

import os
import sys
from collections.abc import Callable

import torch
import triton
import triton.language as tl


def add(x: tl.tensor, y: tl.tensor, out: tl.tensor) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i) + tl.load(y + i))


def softmax(x: tl.tensor, out: tl.tensor) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    row = tl.load(x + i)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + i, powers / tl.sum(powers))


def count_positive(x: tl.tensor, out: tl.tensor) -> None:
    row = tl.load(x + tl.program_id(0) * 1024 + tl.arange(0, 1024))
    tl.atomic_add(out, tl.sum((row > 0).to(tl.int32)))


def matmul(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor) -> None:
    step = tl.arange(0, 64)
    rows, columns = tl.program_id(0) * 64 + step[:, None], tl.program_id(1) * 64 + step[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, 256, 64):
        left, right = tl.load(a + rows * n + k + step[None, :]), tl.load(b + (k + step[:, None]) * n + columns)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total)


def polynomial(x: tl.tensor, terms: tl.constexpr) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + i)
    for _ in range(terms // 20):
        for _ in tl.static_range(20):
            value = value * value + 12345
    tl.store(x + i, value)


def launch(function: Callable[..., None], number: int, grid: tuple[int, ...], *arguments: object) -> None:
    kernel = triton.jit(function, repr=lambda _: f"{function.__name__}_{number}")
    # Or Triton's cache would give all numbers one kernel.
    kernel[grid](*arguments, num_stages=number % 5 + 1, num_warps=(4, 8, 2, 16)[number // 5 % 4])


for number in range(int(sys.argv[1]) // 5 if sys.argv[1:] else 4):
    width = (256, 1024, 2048, 4096)[number % 4]
    matrix = torch.randn(width, width, device="cuda")
    result = torch.zeros_like(matrix)
    grid = (matrix.numel() // 1024,)
    launch(add, number, grid, matrix, matrix, result)
    launch(softmax, number, grid, matrix, result)
    launch(count_positive, number, grid, matrix, torch.zeros(1, dtype=torch.int32, device="cuda"))
    launch(matmul, number, (width // 64, width // 64), matrix.half(), matrix.half(), result, width)
    integers = torch.ones(4096 << number % 4, 1024, dtype=torch.int32, device="cuda")
    terms = 460 if os.getenv("SLOWED") == f"polynomial_{number}" else 400
    launch(polynomial, number, (len(integers),), integers, terms)
