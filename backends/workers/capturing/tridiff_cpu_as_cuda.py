"""Lets a script that says device="cuda" run without a GPU. Its tensors lie on the CPU, and claim to be on cuda:0."""

import functools
from typing import Any

from tridiff_autocast import install_autocast
from tridiff_cuda_api import install_cuda_api
from tridiff_cuda_ops import install_cuda_ops
from tridiff_placement import Placement


def _compile_eagerly(judge: Any, torch: Any) -> None:
    def compile_eagerly(function: Any = None, **_options: object) -> Any:
        if function is None:
            return compile_eagerly
        call = function.forward if isinstance(function, torch.nn.Module) else function

        @functools.wraps(call)
        def run(*args: object, **kwargs: object) -> Any:
            judge.report(
                "not judged",
                "torch.compile",
                "Inductor makes its Triton kernels only on a GPU, so the code ran eagerly.",
            )
            return call(*args, **kwargs)

        if call is function:
            return run
        function.forward = run
        return function

    torch.compile = compile_eagerly


def pretend(judge: Any, torch: Any) -> None:
    placement = Placement(torch)
    placement.install()
    aten = torch.library.Library("aten", "IMPL")  # holds our kernels, and the autocast hooks keep it alive
    install_cuda_api(torch, judge.arch)
    install_cuda_ops(torch, placement, aten)
    install_autocast(torch, aten)
    _compile_eagerly(judge, torch)
