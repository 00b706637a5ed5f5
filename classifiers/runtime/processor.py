"""The processor for which kernels are compiled: this machine's, unless Numba's environment switches name another."""

import os

from llvmlite import binding as llvm


def _features() -> str:
    if os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic":
        return ""
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # on a system where LLVM cannot tell
        return ""


NAME = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", _features())
REGISTER_BYTES = 64 if "+avx512f" in FEATURES else 32
"""The size of vector that suits it. Narrower registers work in pairs."""
