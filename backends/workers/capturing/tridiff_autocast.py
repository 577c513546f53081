"""Makes CUDA's autocast act on tensors that lie on the CPU, since their types choose a kernel's specialization.

PyTorch itself keeps the state of CUDA's autocast. While that is enabled, the CPU's autocast is set to do the casting.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

from tridiff_cuda_ops import override
from tridiff_torch import replace

# Of the ops that autocast knows only for CUDA, these run in its type, or in their widest operand's. The rest get fp32.
_NARROWED = """_convolution _cudnn_rnn _scaled_dot_product_flash_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell
addmv addr chain_matmul convolution cudnn_convolution cudnn_convolution_transpose einsum gru_cell linalg_multi_dot
lstm_cell mv rnn_relu_cell rnn_tanh_cell"""
_WIDENED = "addcdiv addcmul atan2 bilinear cross dot index_put scatter_add tensordot vdot"


def _cast_as_cuda_does(torch: Any, aten: Any) -> None:
    """Adds the ops that the CPU's autocast lacks, such as softmax and layer_norm."""
    without_autocast = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)
    tree = torch.utils._pytree

    def is_eligible(value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.is_floating_point() and value.dtype != torch.float64

    def run(name: str, overload: str, _keys: object, /, *args: object, **kwargs: object) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(without_autocast):
            if torch.is_autocast_enabled("cuda"):
                dtype = torch.get_autocast_dtype("cuda") if name in _NARROWED.split() else torch.float32
                types = {each.dtype for each in tree.tree_leaves(args) if is_eligible(each)}
                if name not in _WIDENED.split() or len(types) > 1:
                    args = tree.tree_map(lambda each: each.to(dtype) if is_eligible(each) else each, args)
            return getattr(getattr(torch.ops.aten, name), overload or "default")(*args, **kwargs)

    ops_with = torch._C._dispatch_get_registrations_for_dispatch_key
    for op in set(ops_with("AutocastCUDA")) - set(ops_with("AutocastCPU")):
        if op.startswith("aten::"):
            name, _, overload = op.removeprefix("aten::").partition(".")
            override(aten, op, "AutocastCPU", functools.partial(run, name, overload))


def install_autocast(torch: Any, aten: Any) -> None:
    is_enabled, get_dtype = torch.is_autocast_enabled, torch.get_autocast_dtype
    set_enabled, set_dtype = torch.set_autocast_enabled, torch.set_autocast_dtype
    add_ops_once = functools.cache(lambda: _cast_as_cuda_does(torch, aten))

    class CpuState(threading.local):
        """The CPU's autocast, as the script has set it."""

        enabled, dtype = is_enabled("cpu"), get_dtype("cpu")

    cpu = CpuState()

    def setting(original: Callable[..., None]) -> Callable[..., None]:
        def set_state(*args: object, **kwargs: object) -> None:
            set_enabled("cpu", cpu.enabled)
            set_dtype("cpu", cpu.dtype)
            original(*args, **kwargs)
            cpu.enabled, cpu.dtype = is_enabled("cpu"), get_dtype("cpu")
            if is_enabled("cuda"):
                add_ops_once()
                set_enabled("cpu", True)
                set_dtype("cpu", get_dtype("cuda"))

        return set_state

    def getting(field: str, original: Callable[..., object]) -> Callable[..., object]:
        return lambda *args, **kwargs: (
            getattr(cpu, field) if "cpu" in (*args, *kwargs.values()) else original(*args, **kwargs)
        )

    for name in ("enabled", "dtype", "gpu_dtype", "cpu_enabled", "cpu_dtype"):
        replace(torch, f"set_autocast_{name}", setting)
    replace(torch, "is_autocast_enabled", functools.partial(getting, "enabled"))
    replace(torch, "get_autocast_dtype", functools.partial(getting, "dtype"))
    replace(torch, "is_autocast_cpu_enabled", lambda _original: lambda: cpu.enabled)
    replace(torch, "get_autocast_cpu_dtype", lambda _original: lambda: cpu.dtype)
