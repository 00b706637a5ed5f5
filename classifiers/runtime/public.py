"""Compiling through Numba's documented interface alone, with Numba's own cache. See `fence`."""

import contextlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from numba.extending import overload

from classifiers.runtime import simd  # noqa: F401  Numba must learn its operations before it begins on a kernel
from classifiers.runtime.cache import KernelCache


def dispatcher(function: Callable[..., Any], options: dict[str, Any], cache: KernelCache | None) -> Any:
    """Numba's dispatcher for `function`, which keeps its code on disk if there is a `cache`."""
    if cache is not None:
        # Numba would miss a change in any file but the kernel's own. It names its files after the function, though.
        twin = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
        twin.__qualname__ = f"{function.__qualname__}_{cache.fingerprint()}"
        with contextlib.suppress(RuntimeError):  # no folder can be written
            return numba.njit(cache=True, **options)(twin)
    return numba.njit(**options)(function)


def helper(function: Any, options: Any) -> Any:
    """`function`, which kernels can now call. The option `_nrt` is public despite its name: see `register_jitable`."""
    function.py_func = function
    # With literals preferred, a helper can be told a number of lanes.
    overload(function, jit_options=options, strict=False, prefer_literal=True)(lambda *args, **kwargs: function)
    return function
