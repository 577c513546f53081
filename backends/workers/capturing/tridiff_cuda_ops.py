"""Makes the ops that exist only for CUDA run on tensors that lie on the CPU, be they the script's or PyTorch's."""

import re
import types
import warnings
from collections.abc import Callable
from typing import Any

from tridiff_placement import Placement, place_of
from tridiff_torch import replace

_Kernel = Callable[..., Any]  # takes the dispatcher's key set, and then the op's arguments


def override(library: Any, name: str, key: str, kernel: _Kernel) -> None:
    """Registers a kernel over any other, for as long as the library lives. The script can still register its own."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.m.impl(name, key, kernel, True)


def _run_cuda_kernels(torch: Any, placement: Placement) -> None:
    """Every way to register a kernel from Python ends in Library.impl."""
    kernels_by_op: dict[str, dict[str, _Kernel]] = {}

    def registering(original: Callable[..., None]) -> Callable[..., None]:
        def impl(self: Any, op_name: Any, fn: Callable[..., Any], dispatch_key: str = "", **options: object) -> None:
            original(self, op_name, fn, dispatch_key, **options)
            name = (op_name if isinstance(op_name, str) else op_name.name()).rpartition("::")[2]
            key = dispatch_key or self.dispatch_key
            kernels = kernels_by_op.setdefault(f"{self.ns}/{name}", {})
            kernels[key] = fn if options.get("with_keyset") else lambda _keys, *args, **kwargs: fn(*args, **kwargs)

            def registered(key: str) -> _Kernel | None:
                """A library takes its kernels with it when it is destroyed."""
                return kernels.get(key) if f"{self.ns}/{name}/{key}" in torch.library._impls else None

            match = re.fullmatch("(|Autograd|Autocast)(CPU|CUDA)", str(key))
            if not match or not registered(f"{match[1]}CUDA"):
                return
            cpu, cuda = f"{match[1]}CPU", f"{match[1]}CUDA"
            default = "Autograd" if match[1] == "Autograd" else "CompositeExplicitAutograd"

            def choose(keys: object, /, *args: object, **kwargs: object) -> Any:
                leaves = torch.utils._pytree.tree_leaves((args, kwargs))
                tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
                for_host = registered(cpu) or (match[1] != "Autocast" and registered(default))
                if for_host and tensors and all(place_of(each).is_on_host for each in tensors):
                    return for_host(keys, *args, **kwargs)
                for tensor in tensors:
                    placement.doubt(tensor)
                return kernels[cuda](keys, *args, **kwargs)

            # The script's library may be bound to one dispatch key, so this one stands beside it and ends with it.
            library = torch.library.Library(self.ns, "IMPL")
            override(library, name, cpu, choose)
            self._registration_handles.append(types.SimpleNamespace(destroy=library._destroy))

        return impl

    replace(torch.library.Library, "impl", registering)


def _add_missing_ops(torch: Any, aten: Any) -> None:
    def with_out_dtype(op: Callable[..., Any]) -> _Kernel:
        return lambda _keys, *args, **kwargs: op(*(each.float() for each in args[:-1]), **kwargs).to(args[-1])

    for name in ("mm", "bmm", "addmm", "baddbmm"):
        if "dtype" in getattr(torch.ops.aten, name).overloads():
            override(aten, f"{name}.dtype", "CPU", with_out_dtype(getattr(torch, name)))

    def counting_integers(histc: Callable[..., Any]) -> Callable[..., Any]:
        def count(input: Any, *args: object, **kwargs: object) -> Any:
            if input.is_floating_point():
                return histc(input, *args, **kwargs)
            return histc(input.double(), *args, **kwargs).to(input.dtype)

        return count

    for owner in (torch, torch.Tensor):
        replace(owner, "histc", counting_integers)

    # The plain implementation of attention stands in for the fused ones, and PyTorch's own RNNs for cuDNN's.
    use_math = torch._C._set_sdp_use_math
    torch._C._set_sdp_use_math = lambda _is_enabled: use_math(True)
    torch.backends.cudnn.is_acceptable = lambda _tensor: False


def install_cuda_ops(torch: Any, placement: Placement, aten: Any) -> None:
    _add_missing_ops(torch, aten)
    _run_cuda_kernels(torch, placement)
