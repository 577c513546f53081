"""Worker: compiles kernels with triton-ascend, as far as the machine's tools go."""

import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

import ascend
import kernels
import stages
from channel import Channel, Header, serve
from machine import limit_memory

_OP = re.compile(r'^\s*(?:%[^=\n]*= )?"?((?!func\.)[a-z_]+\.[\w.]+)(.*)', re.MULTILINE)
_ELEMENT = re.compile(r"(?<![a-w])(?:i\d+|b?f\d\w*)\b")


def features_of(level: str, text: str) -> list[str]:
    """The ops of a module with their last type, and the routines of the chip's library that it calls."""
    found = {f"{level} {op} {''.join(_ELEMENT.findall(rest)[-1:])}".rstrip() for op, rest in _OP.findall(text)}
    found |= {f"{level} call {name}" for name in re.findall(r"call @(\w+)", text)}
    return sorted(found | {f"reached {level}"})


def handle(channel: Channel, request: Header, _payload: bytearray) -> bool:
    start = sum(os.times()[:4])
    code = b""
    try:
        for name, result in stages.run(ascend.for_chip(request, sys.argv[1])):
            hivm = Path(os.environ["TRITON_CACHE_DIR"], "kernel.hivm")
            if name == "npubin":
                code += result
            if name == "ttadapter":
                code = result.encode()
                channel.send("stage", features=features_of("linalg", result))
                if not shutil.which("bishengir-compile"):
                    break
            elif name == "npubin" and hivm.exists():
                channel.send("stage", features=features_of("hivm", hivm.read_text()))
    except Exception as error:
        ascend.report(channel, error)
        return isinstance(error, ascend.ToolFailed) and not kernels.has_switches(request)
    channel.send("compiled", digest=hashlib.sha256(code).hexdigest()[:16], seconds=sum(os.times()[:4]) - start)
    return not kernels.has_switches(request)


if __name__ == "__main__":
    limit_memory()
    ascend.compile_for(sys.argv[1])
    ascend.warm_up(sys.argv[1])
    serve(handle)
