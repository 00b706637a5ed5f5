"""Running a kernel's cached machine code without importing Numba.

The code includes Numba's wrapper, which unpacks the arguments, releases the GIL and boxes the result. It calls into
Python and into three small C modules of Numba, which are loaded here without their package. The wrapper trusts that
its arguments have the types that it was compiled for, so `signature` must tell apart all that Numba does.
"""

import ctypes
import functools
import importlib.machinery
import importlib.util
import operator
import pickle
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding as llvm

from classifiers.runtime.fence import numba_folder

_SCALARS = {bool: "bool", int: "int64", float: "float64", type(None): "none"}
_UNPICKLE_ARGUMENTS = ctypes.c_char_p(b"ni")
_of_array = operator.attrgetter("dtype", "ndim", "flags.num")
_KEPT: list[Any] = []  # whatever machine code lives in or points to


class MachineCode(NamedTuple):
    object_file: bytes
    wrapper: str  # the symbol to call
    needs: list[str]  # the symbols that it does not define
    constants: dict[str, list[Any]]  # for the symbol of each of Numba's environments, the objects that it holds


def kinds(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """A quick key: values of equal kinds have equal signatures."""
    pairs = zip(values, map(type, values), strict=True)
    return tuple([_of_array(v) if t is np.ndarray else (t, kinds(v)) if issubclass(t, tuple) else t for v, t in pairs])


def signature(values: tuple[Any, ...]) -> str:
    """The types of `values` as Numba prints them. An unusual one gets a name that no cached kernel has."""
    return ", ".join(map(_type_name, values))


def _type_name(value: Any) -> str:
    if type(value) is np.ndarray:
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        return f"{'' if value.flags.writeable else 'readonly '}array({value.dtype}, {value.ndim}d, {layout})"
    if isinstance(value, tuple):
        names = [_type_name(item) for item in value]
        uniform = len(set(names)) == 1
        family = type(value).__name__ if hasattr(value, "_fields") else "UniTuple" if uniform else "Tuple"
        return f"{family}({names[0]} x {len(names)})" if uniform else f"{family}({', '.join(names)})"
    return str(value.dtype) if isinstance(value, np.generic) else _SCALARS.get(type(value), "?")


def load(code: MachineCode) -> Callable[..., Any] | None:
    """The kernel as a built-in function; None if it needs more than is at hand here, or Numba's parts have changed."""
    try:
        dynfunc = _numba_module("_dynfunc")
        addresses = {name: _helpers().get(name) or _c_function(name) for name in code.needs}
        declarations = llvm.parse_assembly("".join(f'declare void @"{name}"()\n' for name in addresses))
        engine = _engine(declarations, addresses)
        engine.remove_module(declarations)  # which would be compiled, though it holds no code
        engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
        engine.finalize_object()
        for name, constants in code.constants.items():
            environment = dynfunc.Environment({})
            environment.consts.extend(constants)
            _KEPT.append(environment)
            ctypes.c_void_p.from_address(engine.get_global_value_address(name)).value = id(environment)
        wrapper = engine.get_function_address(code.wrapper)
        return dynfunc.make_function(sys.modules[__name__], "kernel", "", wrapper, dynfunc.Environment({}), engine)
    except (AttributeError, ImportError, OSError, RuntimeError, TypeError):
        return None


@functools.cache
def _numba_module(name: str) -> ModuleType:
    folder = numba_folder().joinpath(*name.split(".")[:-1])
    spec = importlib.machinery.PathFinder.find_spec(f"numba.{name}", [str(folder)])
    if spec is None or not isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
        raise ImportError(f"Numba has no C module {name}")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(spec.name, None)  # or a later import of Numba would not make it an attribute of its package
    return module


@functools.cache
def _helpers() -> dict[str, int]:
    """The addresses of Numba's C functions, by the names that it gives them in machine code."""
    memory, helpers = _numba_module("core.runtime._nrt_python"), _numba_module("_helperlib").c_helpers
    memory.memsys_use_cpython_allocator()
    addresses = {f"numba_{name}": address for name, address in (helpers | _numba_module("_dynfunc").c_helpers).items()}
    addresses |= {name if name[0] == "_" else f"NRT_{name}": address for name, address in memory.c_helpers.items()}
    return helpers | addresses | {"numba_unpickle": _unpickler()}


def _unpickler() -> int:
    """A stand-in for the one helper that imports Numba, which is called for the class of every array returned.

    It is machine code because a ctypes callback cannot pass on an exception, such as that of Ctrl-C.
    """
    call = f"i64 {id(_unpickle)}, i64 {_address(_UNPICKLE_ARGUMENTS)}, i64 %data, i32 %size"
    module = llvm.parse_assembly(f"""
        declare i64 @PyObject_CallFunction(i64, i64, ...)
        define i64 @unpickle(i64 %data, i32 %size) {{
            %object = call i64 (i64, i64, ...) @PyObject_CallFunction({call})
            ret i64 %object
        }}""")
    engine = _engine(module, {"PyObject_CallFunction": _address(ctypes.pythonapi["PyObject_CallFunction"])})
    engine.finalize_object()
    _KEPT.extend([_unpickle, _UNPICKLE_ARGUMENTS])
    return engine.get_function_address("unpickle")


@functools.cache
def _unpickle(address: int, size: int) -> Any:
    return pickle.loads(ctypes.string_at(address, size))


def _engine(module: Any, addresses: dict[str, int]) -> Any:
    """A linker of its own for `module`, so that its symbols meet no others."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module.triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(module.triple).create_target_machine(opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(module, machine)
    for name, address in addresses.items():
        engine.add_global_mapping(module.get_function(name), address)
    _KEPT.append(engine)
    return engine


def _c_function(name: str) -> int:
    """The address of one of Python's functions, or of the C library's, which only Windows keeps apart."""
    if sys.platform == "win32" and not hasattr(ctypes.pythonapi, name):
        return _address(ctypes.cdll.ucrtbase[name])
    return _address(ctypes.pythonapi[name])


def _address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0
