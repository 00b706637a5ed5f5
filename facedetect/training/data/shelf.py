"""Where training pixels are kept: in memory up to a limit, and from then on in a temporary file."""

import math
import tempfile
import threading
import weakref
from pathlib import Path
from typing import IO, Any

import numpy as np

IN_MEMORY = 1536 << 20
"""Bytes of pixels."""


class Shelf:
    """The file has no name, so it goes when the process does, however that ends."""

    def __init__(self, folder: Path | None, share: float = 1.0) -> None:
        """It may keep this `share` of `IN_MEMORY`."""
        self._folder, self._room = folder, share * IN_MEMORY
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, pixels: np.ndarray) -> "np.ndarray | Shelved":
        """Contiguous uint8 `pixels` themselves while there is room, or else their place in the file."""
        with self._lock:
            self._room -= pixels.size
            if self._room >= 0 or not pixels.size:
                return pixels
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset = self._file.seek(0, 2)
            self._file.write(pixels.data)
        return Shelved(self, offset, pixels.shape)

    def read(self, offset: int, shape: tuple[int, ...]) -> np.ndarray:
        assert self._file is not None
        with self._lock:
            self._file.seek(offset)
            return np.frombuffer(self._file.read(math.prod(shape)), np.uint8).reshape(shape)


class Shelved:
    """An image in the file. `np.asarray` reads it."""

    __slots__ = "_offset", "_shelf", "shape"

    def __init__(self, shelf: Shelf, offset: int, shape: tuple[int, ...]) -> None:
        self._shelf, self._offset, self.shape = shelf, offset, shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._shelf.read(self._offset, self.shape)
