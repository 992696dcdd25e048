"""A disk cache for numba kernels that replaces numba's own.

numba's cache misses an edit to a callee in another file, falls back to a directory of its choice, keeps an index
that parallel jobs on different processors can corrupt, and fails on a corrupt file. Here each entry is one file
with a checksum, and its name is a hash of everything that the kernel depends on.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from eprsteer.atomic import write_atomically
from eprsteer.sources import PACKAGE, compute_fingerprint, find_import_closure

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _list_cache_directories() -> list[Path]:
    """Entries are read from either directory, and written to the first that is writable."""
    return [
        Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("eprsteer")),
        PACKAGE / "__pycache__",
    ]


@cache
def _fingerprint_module(file: str) -> str:
    return compute_fingerprint(find_import_closure([Path(file).resolve()]))


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        # Computed at import time: the files may be edited while this process runs.
        self._source = function.__module__, _fingerprint_module(function.__code__.co_filename)

    def _list_entry_paths(self, signature: Any, codegen: Any) -> list[Path]:
        processor = codegen.magic_tuple()
        key = repr((self._source, signature, processor, numba.__version__, llvmlite.__version__, sys.version))
        name = f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"
        return [directory / "kernels" / name for directory in _list_cache_directories()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's own cache loads the whole compiler here, which takes half a second.
        rtsys.initialize(context)
        for path in self._list_entry_paths(signature, context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, kernel = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(kernel).digest() == checksum:
                    return CompileResult._rebuild(context, *pickle.loads(kernel))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that are valid only in this process
            return
        kernel = serialize.dumps(compiled._reduce())
        for path in self._list_entry_paths(signature, compiled.codegen):
            with suppress(OSError):  # without a writable directory, each process compiles the kernel
                path.parent.mkdir(parents=True, exist_ok=True)
                with write_atomically(path) as temporary:
                    temporary.write_bytes(hashlib.sha256(kernel).digest() + kernel)
                return
