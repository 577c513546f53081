"""A compiler cache for kernels that are compiled once. Triton loads it through TRITON_CACHE_MANAGER."""

import os
from pathlib import Path

from triton.runtime.cache import FileCacheManager

import kernels

# Printing these stages takes time, and nobody reads them back.
_UNREAD = {"source", "ttir", "llir"} - {os.environ.get("USE_IR_LOC")}


class BriefCache(FileCacheManager):  # type: ignore[misc]
    """In the folder that is removed after each kernel it writes little, and with no care for other readers."""

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        path = Path(self.cache_dir, filename)
        if path.parent.parent != kernels.folder():
            return str(super().put(data, filename, binary))
        if path.suffix[1:] in _UNREAD or filename.startswith("__grp__"):
            return os.devnull
        path.write_bytes(data if isinstance(data, bytes) else str(data).encode())
        return str(path)
