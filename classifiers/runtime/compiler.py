"""Compiling with Numba, into our own `cache`.

Numba's would watch a kernel's own file alone, take no account of bounds checking, and fail on a damaged file.
"""

import contextlib
import functools
import gc
import pickle
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core import caching, codegen, compiler, intrinsics, serialize, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from classifiers.runtime import simd  # noqa: F401  Numba must learn its operations before it begins on a kernel
from classifiers.runtime.cache import Entry, KernelCache
from classifiers.runtime.loader import MachineCode

_COMPILING = "Compiling for this machine; this happens once, and later runs start quickly."
_NOT_SAVED = (
    "The compiled code could not be saved, so the next run will be as slow; set NUMBA_CACHE_DIR to a writable folder."
)


def dispatcher(function: Callable[..., Any], options: dict[str, Any], cache: KernelCache | None) -> Any:
    """Numba's dispatcher for calls from Python."""
    options = {"no_cfunc_wrapper": True, **options}
    made = numba.njit(**options)(function)
    if cache is not None:
        made._cache = _NumbaCache(cache)
        made.compile = _compiling(cache)(made.compile)
    return made


def callee(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Numba's dispatcher for calls from kernels, whose code becomes part of theirs."""
    options = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True, **options}
    return numba.njit(**options)(function)


@contextlib.contextmanager
def _compiling(cache: KernelCache) -> Iterator[None]:
    """The compiler makes millions of objects, and the garbage collector would spend a tenth of the time on them."""
    with global_compiler_lock, cache.locked(), contextlib.ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        context = cpu_target.target_context
        rtsys.initialize(context)  # all that cached code needs; Numba would import its whole compiler
        # Numba's own helpers, such as `min`, would each get an entry point for C that nothing calls.
        stand_ins = (context.codegen(), "_library_class", _Library), (context, "create_cfunc_wrapper", lambda *_: None)
        for owner, name, stand_in in stand_ins:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, stand_in)
        yield


class _Library(codegen.JITCodeLibrary):
    """The code of one function, which is optimised and made into machine code only if Python can call it.

    Numba would do both for every function, and again as part of each of its callers.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout  # the rest waits until the callees are linked in

    def _optimize_final_module(self) -> None:
        module = self._final_module
        if any(function.name.startswith("_ZN7cpython") for function in module.functions):
            super()._optimize_functions(module)
            return super()._optimize_final_module()
        self._finalized = True
        self._get_module_for_linking()  # which keeps a copy for the callers
        environments = (str(value) for value in module.global_variables if value.name.startswith("_ZN08NumbaEnv"))
        self._final_module = llvm.parse_assembly("\n".join(environments))  # all that Numba will look up


class _NumbaCache(caching.NullCache):
    """A `KernelCache`, with the methods that a dispatcher calls."""

    def __init__(self, cache: KernelCache) -> None:
        self._cache = cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        entry = self._cache.read(_printed(signature))
        if entry is None:
            _say_once(_COMPILING)
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(entry.for_numba))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        parts = result._reduce()
        if not self._cache.write(_printed(signature), Entry(_machine_code(result, parts), serialize.dumps(parts))):
            _say_once(_NOT_SAVED)


def _printed(signature: Any) -> str:
    return ", ".join(map(str, sigutils.normalize_signature(signature)[0]))


def _machine_code(result: Any, parts: tuple[Any, ...]) -> MachineCode | None:
    """What the loader needs; None if loading has to run Numba's code, or this Numba lays its results out otherwise."""
    try:
        (_, _, (object_file, bitcode)), *_, environments = parts
        module = llvm.parse_bitcode(bitcode, llvm.create_context())
        needs = [value.name for value in (*module.functions, *module.global_variables) if value.is_declaration]
        needs = [name for name in needs if not name.startswith("llvm.")]
        needs += [name for name in intrinsics.INTR_MATH - set(needs) if name.encode() in object_file]  # LLVM's calls
        constants = {environment.env_name: environment.consts for environment in environments}
        code = MachineCode(object_file, result.fndesc.llvm_cpython_wrapper_name, needs, constants)
        return None if result.reload_init else code
    except (AttributeError, TypeError, ValueError):
        return None


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
