"""The one way in which a function is compiled: without the GIL, and cached on disk.

Importing Numba takes longer than the rest of a short run, so a kernel that is in the `cache` is run by the `loader`
alone. Numba's `compiler` is imported for anything else. Once it is there, kernels go through its dispatcher, which
runs the same machine code for a few microseconds less a call. With a release of Numba that is outside the `fence`,
a kernel is Numba's own dispatcher from the start.

Kernels never use Numba's ``parallel=True``, whose thread pools are unsafe under concurrent callers or after a
fork. They release the GIL and run under `classifiers.runtime.threads` instead.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from classifiers.runtime import loader
from classifiers.runtime.cache import KernelCache
from classifiers.runtime.fence import may_use_internals

before_compiling: list[Callable[[], object]] = []
"""Functions to call, once each, when a kernel is first missing from the cache."""

_IMPORTING = threading.Lock()  # the loader borrows parts of Numba, which must not meet Numba's own import or a fork
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_IMPORTING.acquire, after_in_parent=_IMPORTING.release, after_in_child=_IMPORTING.release
    )


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `function` on its first call. Use as ``@kernel`` or, with Numba's options, ``@kernel(fastmath=True)``."""
    if function is None:
        return functools.partial(kernel, **options)
    options = {"error_model": "numpy", "nogil": True, **options}
    if os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0"):
        return _refuse_to_interpret
    if may_use_internals():
        return _Kernel(function, options)
    from classifiers.runtime import public

    return public.dispatcher(function, options, KernelCache.of(function))


def inline(function: Callable[..., Any]) -> Any:
    """Compile a small helper that only kernels call, into each of its callers.

    It may not allocate, and Python can call only its `py_func`. In return the arrays that it is given are not
    reference-counted, which costs more than the body of such a helper.
    """
    options = {"error_model": "numpy", "forceinline": True, "_nrt": False}
    if may_use_internals():
        return _Callee(function, options)
    from classifiers.runtime import public

    return public.helper(function, options)


def _refuse_to_interpret(*arguments: Any, **keywords: Any) -> None:
    raise OSError("NUMBA_DISABLE_JIT is set, but vector instructions cannot run without compiling; unset it")


def _compiler() -> ModuleType:
    with _IMPORTING:
        from classifiers.runtime import compiler
    return compiler


class _Callee:
    """A function that kernels can call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)  # type: ignore[arg-type]
        self.py_func, self._options = function, options

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """Numba asks for this when it meets the function in a kernel."""
        self._callee = _compiler().callee(self.py_func, self._options)  # the type holds only a weak reference
        return self._callee._numba_type_


class _Kernel(_Callee):
    """A function that Python can call too."""

    __slots__ = ("__call__",)  # so that each kernel can have its own, and hand over to Numba at no cost

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, options)
        self._cache = KernelCache.of(function)
        self._by_kinds: dict[tuple[Any, ...], Callable[..., Any]] = {}
        self._by_signature: dict[str, Callable[..., Any] | None] = {}
        self.__call__ = self._call_loaded

    @property
    def signatures(self) -> list[Any]:
        """Those for which Numba has been called in this process."""
        return self._dispatcher().signatures

    def _dispatcher(self) -> Any:
        return vars(self).setdefault("_made", _compiler().dispatcher(self.py_func, self._options, self._cache))

    def _call_loaded(self, *arguments: Any, **keywords: Any) -> Any:
        kinds = loader.kinds(arguments)
        function = None if keywords else self._by_kinds.get(kinds) or self._load(arguments, kinds)
        if function is None:
            with _IMPORTING:
                while before_compiling:
                    before_compiling.pop()()
            function = self.__call__ = self._dispatcher()
        return function(*arguments, **keywords)

    def _load(self, arguments: tuple[Any, ...], kinds: tuple[Any, ...]) -> Callable[..., Any] | None:
        with _IMPORTING:
            if "numba" in sys.modules or self._cache is None:
                return None
            signature = loader.signature(arguments)
            if signature not in self._by_signature:
                entry = self._cache.read(signature)
                self._by_signature[signature] = entry and entry.machine_code and loader.load(entry.machine_code)
            if function := self._by_signature[signature]:
                self._by_kinds[kinds] = function
            return function
