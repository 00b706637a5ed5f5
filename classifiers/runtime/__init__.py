"""What every fast kernel stands on: compiling, threads and vector types."""

import importlib
import sys
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """A module that is imported when one of its names is first needed."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(self.__name__), name)


def __getattr__(name: str) -> ModuleType:
    """`simd` imports Numba, and only a kernel that is being compiled looks inside it."""
    if name != "simd":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return (importlib.import_module if "numba" in sys.modules else _Deferred)(f"{__name__}.simd")
