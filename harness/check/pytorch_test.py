"""`tridiff check` on scripts that use PyTorch, without a GPU. As a script, this file runs each of its scenarios.

PyTorch takes seconds to import, so one process runs them all, and each test reads the outcome of one.
"""

import copy
import io
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import triton
import triton.language as tl

torch = pytest.importorskip("torch")

SCENARIOS: dict[str, tuple[Callable[[], None], set[str]]] = {}


def scenario(*verdicts: str) -> Callable[[Callable[[], None]], None]:
    """The function must raise nothing under `tridiff check`, and its launches must get these verdicts."""
    return lambda function: SCENARIOS.update({function.__name__: (function, set(verdicts))})


@triton.jit
def add(x, y, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) + tl.load(y + i))


@triton.jit
def copy_described(x, out):
    i = tl.arange(0, 8)
    tl.store(out + i[:, None] * 8 + i[None, :], tl.make_tensor_descriptor(x, [8, 8], [8, 1], [8, 8]).load([0, 0]))


def ones(**options: object) -> Any:
    return torch.ones(8, 8, device="cuda", **options)


def doubled(x: Any) -> Any:
    out = torch.empty(8, 8, device="cuda", dtype=x.dtype)
    add[(1,)](x, x, out)
    return out


def tripled(x: Any) -> Any:
    return 3 * x


def custom_op(name: str, function: Callable[[Any], Any], **options: object) -> Any:
    return torch.library.custom_op(f"test::{name}", function, mutates_args=(), schema="(Tensor x) -> Tensor", **options)


@scenario("right")
def custom_ops_run_their_cuda_kernel() -> None:
    assert custom_op("only", doubled, device_types="cuda")(ones()).eq(2).all()
    cuda_first = custom_op("cuda_first", doubled, device_types="cuda")
    cuda_first.register_kernel("cpu", tripled)
    cpu_first = custom_op("cpu_first", tripled, device_types="cpu")
    default_first = custom_op("default_first", tripled)
    for op in (cpu_first, default_first):
        op.register_kernel("cuda", doubled)
    for op in (cuda_first, cpu_first, default_first):
        assert op(ones()).eq(2).all()
        assert op(ones() * 1).eq(2).all()
        assert op(ones().cpu()).eq(3).all()


@scenario("right")
def libraries_run_their_cuda_kernel() -> None:
    library = torch.library.Library("test_library", "DEF")
    for name in "abc":
        library.define(f"{name}(Tensor x) -> Tensor")
    library.impl("a", doubled, "CUDA")
    library.impl("a", tripled, "CPU")
    torch.library.impl("test_library::b", "cuda", doubled, lib=library)
    library.impl("c", tripled, "CPU")
    for_cuda = torch.library.Library("test_library", "IMPL", "CUDA")
    for_cuda.impl(torch.ops.test_library.c.default, doubled)
    for name in "abc":
        assert getattr(torch.ops.test_library, name)(ones()).eq(2).all()
    for_cuda._destroy()
    assert torch.ops.test_library.c(ones()).eq(3).all()


@scenario()
def autocast_answers_and_casts_as_for_cuda() -> None:
    with torch.autocast("cuda", torch.bfloat16):
        assert torch.is_autocast_enabled()
        assert torch.get_autocast_dtype("cuda") == torch.get_autocast_gpu_dtype() == torch.bfloat16
        assert not torch.is_autocast_enabled("cpu")
        with torch.autocast("cpu", enabled=False):
            x = ones() @ ones()
        assert x.dtype == torch.mv(ones(), ones()[0]).dtype == torch.addcmul(x, x, x).dtype == torch.bfloat16
        for result in (x.softmax(1), x.sum(), x**2, torch.layer_norm(x, [8]), torch.dot(x[0], ones()[0])):
            assert result.dtype == torch.float32
        with torch.autocast("cuda", enabled=False):
            assert (ones() @ ones()).dtype == torch.float32
    assert not torch.is_autocast_enabled()
    assert (ones() @ ones()).dtype == torch.float32
    with torch.cuda.amp.autocast():
        assert (ones() @ ones()).dtype == torch.float16
    with torch.autocast("cpu"):
        assert x.softmax(1).dtype == torch.bfloat16


@scenario("right")
def mixed_precision_training_casts_for_the_kernel() -> None:
    seen = []

    class Double(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(_context: Any, x: Any) -> Any:
            seen.append(x.dtype)
            return doubled(x)

        @staticmethod
        @torch.amp.custom_bwd(device_type="cuda")
        def backward(_context: Any, gradient: Any) -> Any:
            return doubled(gradient.contiguous())

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda")
        def forward(_context: Any, x: Any) -> Any:
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cuda")
        def backward(_context: Any, gradient: Any) -> Any:
            seen.append((ones() @ ones()).dtype)
            return gradient

    weight = ones(requires_grad=True)
    optimizer, scaler = torch.optim.SGD([weight], lr=0.25), torch.amp.GradScaler(init_scale=4.0)
    with torch.autocast("cuda"):
        loss = Double.apply(Square.apply(weight)).sum()
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert seen == [torch.float32, torch.float16]
    assert weight.eq(0.5).all()

    op = custom_op("cast", doubled)
    op.register_autocast("cuda", torch.float16)
    with torch.autocast("cuda"):
        assert op(ones()).dtype == torch.float16


@scenario("right")
def scratch_memory_needs_an_allocator() -> None:
    with pytest.raises(RuntimeError, match="no allocator was set"):
        copy_described[(1,)](ones(), ones())
    triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    copy_described[(1,)](ones(), ones())


@scenario("right")
def only_a_tensor_that_is_certainly_on_the_cpu_is_refused() -> None:
    def launch(y: Any) -> None:
        add[(1,)](ones(), y, ones())

    for make in (lambda: torch.ones(64), lambda: ones().cpu(), lambda: torch.nn.Linear(8, 8).weight):
        with pytest.raises(ValueError, match=r"Pointer argument \(at 1\) cannot be accessed from Triton"):
            launch(make())

    launch(torch.ones(64, pin_memory=True))
    launch(torch.ones(64).pin_memory().cpu())
    launch(ones().to("cpu", non_blocking=True))
    launch(torch.ones(64).to(ones()))
    launch(torch.ones(64).type_as(ones()))
    launch(torch.ones(64).type("torch.cuda.FloatTensor"))
    launch(torch.as_tensor(torch.ones(64), device="cuda"))
    launch(torch.as_tensor(ones(dtype=torch.int32), dtype=torch.float32))
    launch(torch.normal(ones(), 1.0))
    launch(torch.ones(8, 8, out=ones()))
    generator = torch.Generator("cuda")
    launch(torch.rand(64, generator=generator, device=generator.device))
    for target in ("cuda", 0, ones().device, ones()):
        launch(torch.nn.Linear(8, 8).to(target).weight)
    launch(copy.deepcopy(torch.nn.Linear(8, 8)).cuda().weight)
    with torch.device("cuda"):
        launch(torch.ones(64))
        launch(ones().to("cuda").new_ones(64, device="cuda"))
    x, y = torch.ones(64) * 2, torch.ones(64)
    launch(y if x.is_cuda else y.cuda())
    x = torch.ones(64)
    add[(1,)](x, x, torch.ones(64))
    add[(1,)](x, x, torch.ones(64, device=x.device))


@scenario("right")
def the_interpreter_takes_tensors_on_the_cpu() -> None:
    with pytest.raises(ValueError, match="cpu tensor"):
        add[(1,)](ones(), torch.ones(64), ones())
    with mock.patch.dict(os.environ, TRITON_INTERPRET="1"):
        add[(1,)](ones(), torch.ones(64), ones())


@scenario("kernel")
def copies_of_unwritten_memory_are_unwritten() -> None:
    empty = torch.empty(8, 8, device="cuda")
    for each in (torch.empty(64).to("cuda"), empty.clone(), torch.clone(empty), empty.T.contiguous()):
        assert each.untyped_storage().tridiff_starts_unwritten
    add[(1,)](ones(), torch.empty(64).cuda(), ones())


@scenario()
def random_states_are_restored() -> None:
    torch.cuda.manual_seed(7)
    assert torch.cuda.initial_seed() == torch.cuda.default_generators[0].initial_seed() == 7
    torch.rand(4, device="cuda")
    state, first = torch.cuda.get_rng_state(), torch.rand(4, device="cuda")
    torch.cuda.set_rng_state(state)
    assert torch.equal(first, torch.rand(4, device="cuda"))


@scenario()
def calls_about_the_device_work() -> None:
    file = io.BytesIO()
    torch.save(ones(), file)
    assert torch.load(io.BytesIO(file.getvalue()), map_location="cuda").eq(1).all()
    torch.accelerator.synchronize()
    assert torch.accelerator.current_device_index() == torch._C._cuda_getCurrentRawStream(0) == 0
    assert isinstance(torch.accelerator.current_stream().record_event(), torch.cuda.Event)
    assert torch.cuda.FloatTensor([1, 2]).tolist() == [1, 2]
    assert isinstance(ones().type(torch.cuda.HalfTensor), torch.cuda.HalfTensor)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        ones().sum()
    assert "aten::sum" in profile.key_averages().table(sort_by="cuda_time_total")


@scenario("right")
def a_data_loader_has_workers() -> None:
    for batch in torch.utils.data.DataLoader(torch.ones(8, 8), batch_size=8, num_workers=1, pin_memory=True):
        assert doubled(batch.cuda(non_blocking=True)).eq(2).all()


@scenario()
def ops_that_only_cuda_has_work() -> None:
    counts = torch.histc(torch.tensor([0, 1, 1], device="cuda"), bins=2, min=0, max=1)
    assert (counts.tolist(), counts.dtype) == ([1, 2], torch.int64)
    x = ones(dtype=torch.float16) * 256
    assert torch.mm(x, x, out_dtype=torch.float32).eq(2**19).all()
    assert torch.bmm(x[None], x[None], out_dtype=torch.float32).eq(2**19).all()
    assert torch.fft.rfftfreq(4, device="cuda").tolist() == [0, 0.25, 0.5]
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        assert torch.nn.functional.scaled_dot_product_attention(*[ones()[None, None]] * 3).eq(1).all()
    assert torch.nn.LSTM(8, 4).cuda()(ones())[0].shape == (8, 4)


@pytest.fixture(scope="module")
def results(tmp_path_factory: pytest.TempPathFactory) -> Any:
    folder = tmp_path_factory.mktemp("pytorch")
    command = [str(Path(sys.executable).with_name("tridiff")), "check", "--arch", "sm_90", "--known", "none"]
    command += ["--toolchain", sys.executable, "--json", __file__]
    environment = os.environ | {"TRITON_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    found = json.loads(done.stdout)
    assert found["script"] == "exit status 0", done.stderr
    return found | {"errors": json.loads((folder / "errors.json").read_text())}


@pytest.mark.parametrize("name", SCENARIOS)
def test_script_behaves_as_on_a_gpu(results: Any, name: str) -> None:
    assert not results["errors"].get(name), results["errors"][name]
    assert {each["verdict"] for each in results["launches"] if each["test"] == name} == SCENARIOS[name][1]


def main() -> None:
    errors = {}
    for name, (function, _verdicts) in SCENARIOS.items():
        os.environ["PYTEST_CURRENT_TEST"] = f"{name} (call)"  # tridiff gives this as each launch's `test`
        try:
            function()
        except (Exception, pytest.fail.Exception):
            errors[name] = traceback.format_exc()
    Path("errors.json").write_text(json.dumps(errors))


if __name__ == "__main__":
    main()
