"""Reads from a cubin, which is an ELF file, what a gate compares."""

import hashlib
import struct
from collections.abc import Iterator

_SECTION = struct.Struct("<II16xQQ")
_NO_BITS = 8
# What the driver loads. The rest is line numbers and notes on the tools.
_LOADED = (b".text", b".nv.constant", b".nv.global", b".nv.info")
_FRAME_SIZE = b"\x04\x11"
_REGISTER_COUNT = b"\x04\x2f"


def _sections(cubin: bytes) -> Iterator[tuple[bytes, bytes]]:
    table, size, count, names = struct.unpack_from("<Q10xHHH", cubin, 0x28)
    headers = [_SECTION.unpack_from(cubin, table + i * size) for i in range(count)]
    for name, kind, start, length in headers:
        at = headers[names][2] + name
        yield cubin[at : cubin.index(0, at)], b"" if kind == _NO_BITS else cubin[start : start + length]


def _largest(cubin: bytes, attribute: bytes) -> int:
    """Of an attribute that each function has."""
    info = dict(_sections(cubin)).get(b".nv.info", b"")
    values, at = [0], 0
    while at < len(info):
        if info.startswith(attribute, at):
            values += struct.unpack_from("<I", info, at + 8)
        at += 4 + (struct.unpack_from("<H", info, at + 2)[0] if info[at] == 4 else 0)
    return max(values)


def spilled_bytes(cubin: bytes) -> int:
    """The largest stack frame of a thread, from which Triton derives its n_spills too."""
    return _largest(cubin, _FRAME_SIZE)


def registers(cubin: bytes) -> int:
    """Those of a thread."""
    return _largest(cubin, _REGISTER_COUNT)


def digest(cubin: bytes, folder: bytes) -> str:
    """The same for the same code, whichever folder's name stands in its assertions."""
    loaded = [data.replace(folder, b"") for name, data in _sections(cubin) if name.startswith(_LOADED)]
    return hashlib.sha256(b"".join(loaded)).hexdigest()[:16]
