"""The one way in which a function is compiled: without the GIL, and cached on disk.

Kernels never use Numba's ``parallel=True``, whose thread pools are unsafe under concurrent callers or after a
fork. They release the GIL and run under `classifiers.runtime.threads` instead.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

_PACKAGES = ("classifiers", "facedetect")


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `function` on its first call. Use as ``@kernel`` or, with Numba's options, ``@kernel(fastmath=True)``."""
    if function is None:
        return functools.partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled._cache = _KernelCache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper that only kernels call, into each of its callers.

    It may not allocate, and a call from Python crashes. In return the arrays that it is given are not
    reference-counted, which costs more than the body of such a helper.
    """
    options: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", forceinline=True, **options)(function)


class _KernelCache(caching.FunctionCache):
    """Numba's cache, which watches a kernel's own file alone, made to watch the files that it imports from too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = caching.IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, _source_stamp(function.__module__)
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, a third of a second. Machine code needs only the allocator.
        rtsys.initialize(context)
        loaded = None
        with self._guard_against_spurious_io_errors():
            loaded = self._load_overload(signature, context)
        if loaded is None:
            _announce_compiling()
        return loaded


@functools.cache
def _announce_compiling() -> None:
    print("Compiling for this machine; this happens once, and later runs start quickly.", file=sys.stderr, flush=True)


@functools.cache
def _source_stamp(module_name: str) -> str:
    """A hash of a module and of every module of ours from which it takes compiled code."""
    digest = hashlib.sha256()
    names = [module_name]
    for name in names:
        module = sys.modules[name]
        with contextlib.suppress(OSError, TypeError), open(inspect.getfile(module), "rb") as source:
            digest.update(source.read())
        for value in list(vars(module).values()):
            origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
            if isinstance(origin, str) and origin.partition(".")[0] in _PACKAGES and origin not in names:
                names.append(origin)
    return digest.hexdigest()
