"""Whether Numba's private parts may be used: only `loader` and `compiler` use them, and only in tested releases.

A change in those parts need not raise an error; it could as well crash, or give wrong results. With any other release,
kernels go through Numba's documented interface (`public`): the same results, and a slower start.
"""

import functools
import importlib.util
import os
import re
from pathlib import Path

TESTED_VERSIONS = ("0.61.0", "0.61.2", "0.62.1", "0.63.1", "0.64.0", "0.65.1", "0.66.0", "0.67.0", "0.68.0", "0.68.1")
"""To add one, put it here and run ``scripts/platforms.py numba-VERSION``."""


@functools.cache
def may_use_internals() -> bool:
    return numba_version() in TESTED_VERSIONS and os.environ.get("FACEDETECT_PUBLIC_NUMBA") != "1"


@functools.cache
def numba_version() -> str:
    """Read from Numba's files: importing it, or even `importlib.metadata`, would be much of a short run."""
    try:
        found = re.search(r'"version": "([^"]+)"', (numba_folder() / "_version.py").read_text("utf-8"))
    except OSError:
        found = None
    return found[1] if found else importlib.import_module("numba").__version__


@functools.cache
def numba_folder() -> Path:
    spec = importlib.util.find_spec("numba")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'numba'", name="numba")
    return Path(spec.origin).parent
