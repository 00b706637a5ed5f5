"""Checking the arrays of a model file or a checkpoint. Kernels check no bounds, so all that they index with must be."""

from collections.abc import Mapping

import numpy as np

from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.tile_scan import MAX_WINDOW_SIDE
from facedetect.errors import ModelError

MAX_STEPS = 16
BAD_OBJECT = "the object is out of range"


def checked_array(arrays: Mapping[str, np.ndarray], name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """A read-only array of this type and shape, in which None stands for any length."""
    require(name in arrays, f"it has no array named {name}")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits and np.issubdtype(array.dtype, dtype), f"{name} has the wrong shape or type")
    require(dtype is not np.float64 or (abs(array) < 1e6).all(), f"{name} holds a number out of range")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)  # the only order that kernels take
    array.flags.writeable = False
    return array


def checked_window(numbers: np.ndarray, colour: bool = False) -> Window:
    width, height, object_width, object_height = numbers.tolist()
    window = Window(int(width), int(height), object_width, object_height, colour=colour)
    whole = all(CELL <= side <= MAX_WINDOW_SIDE and side % CELL == 0 for side in (width, height))
    require(whole, f"a window cannot be {width:g} x {height:g}")
    require(min(object_width, object_height) >= 1, BAD_OBJECT)
    return window


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ModelError(otherwise)
