"""The model file: plain arrays in NumPy's .npz, with no pickle. docs/model-format.md describes each one.

Kernels check no bounds, so everything that they index with is checked here.
"""

import dataclasses
import io
import itertools
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from facedetect.detection.cascade import STAGE_SIZE, Cascade, Stages, Window
from facedetect.detection.channels import CELL, N_CHANNELS
from facedetect.detection.haar import CHANNEL, HEIGHT, N_RECTANGLES, WEIGHT, WIDTH, X, Y
from facedetect.detection.integral import MAX_CELLS
from facedetect.detection.tile_scan import MAX_WINDOW_SIDE
from facedetect.errors import ModelError, describe
from facedetect.files import atomic_path

from .cascade_model import CascadeModel, ViewScale

VERSION = 1
MAX_BYTES = 32 << 20
MAX_VIEWS = 64


def save_model(model: CascadeModel, path: str | os.PathLike[str]) -> None:
    """Write `model` atomically. Equal models give equal bytes."""
    arrays: dict[str, Any] = cascade_arrays(model.cascade) | {
        "facedetect_version": np.array(VERSION, np.int64),
        "view_names": np.array([view.name for view in model.views], str),
        "view_scales": np.array([(view.base, view.weight) for view in model.views], float),
        "score": np.array([model.slope, model.intercept], float),
    }
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_model(path: str | os.PathLike[str]) -> CascadeModel:
    """The model in a file, or ModelError."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _model(_unpack(archive))
    except OSError as error:
        raise ModelError(describe(error) if error.filename else f"{path}: not a usable model: it is damaged") from None
    except ModelError as error:
        raise ModelError(f"{path}: not a usable model: {error}") from None
    except zipfile.BadZipFile:
        raise ModelError(f"{path}: not a usable model: it is cut short, damaged or another kind of file") from None
    except Exception:  # what zipfile, zlib and NumPy raise for bad bytes is of many kinds, and not documented
        raise ModelError(f"{path}: not a usable model: it is damaged") from None


def _unpack(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    """An archive may understate its sizes. zipfile stops at a given one, but only for NumPy's two methods."""
    items = archive.infolist()
    _require(sum(item.file_size for item in items) <= MAX_BYTES, "it holds more than 32 MB")
    arrays = {}
    for item in items:
        _require(item.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "NumPy did not compress it")
        if item.filename.endswith(".npy"):
            with archive.open(item) as member:
                content = io.BytesIO(member.read(item.file_size))
            arrays[item.filename.removesuffix(".npy")] = np.lib.format.read_array(content, allow_pickle=False)
    return arrays


def cascade_arrays(cascade: Cascade) -> dict[str, Any]:
    """The arrays that hold a cascade, in a model or in a checkpoint."""
    window = np.array(dataclasses.astuple(cascade.window), float)
    return {"window": window, "ends": cascade.ends, **vars(cascade.stages)}


def read_cascade(arrays: Mapping[str, np.ndarray]) -> Cascade:
    """The checked inverse of `cascade_arrays`."""
    window = _window(_array(arrays, "window", np.float64, 4))
    ends = [0, *_array(arrays, "ends", np.int64, None).tolist()]
    _require(3 <= len(ends) <= MAX_VIEWS + 2, f"it must have from 1 to {MAX_VIEWS} views")
    _require(ends == sorted(ends) and not any(end % STAGE_SIZE for end in ends), "its views are not whole stages")
    features = _array(arrays, "features", np.int16, ends[-1], N_RECTANGLES, 6)
    _check_features(features, window)
    thresholds = _array(arrays, "thresholds", np.int16, ends[-1])
    leaves = _array(arrays, "leaves", np.int16, ends[-1], 2)
    floors = _array(arrays, "floors", np.int16, ends[-1] // STAGE_SIZE)
    trunk, *branches = (
        Stages(features[a:b], thresholds[a:b], leaves[a:b], floors[a // STAGE_SIZE : b // STAGE_SIZE])
        for a, b in itertools.pairwise(ends)
    )
    return Cascade(window, trunk, tuple(branches))


def _model(arrays: Mapping[str, np.ndarray]) -> CascadeModel:
    version = _array(arrays, "facedetect_version", np.int64)
    _require(version == VERSION, f"it has format {version}, and this facedetect reads format {VERSION}")
    cascade = read_cascade(arrays)
    _require(all(len(cascade.trunk) + len(branch) for branch in cascade.branches), "a view has no stumps")
    names = _array(arrays, "view_names", np.str_, len(cascade.branches)).tolist()
    scales = _array(arrays, "view_scales", np.float64, len(names), 2)
    slope, intercept = _array(arrays, "score", np.float64, 2).tolist()
    _require(slope > 0 and (scales[:, 1] > 0).all(), "its scores fall as the evidence grows")
    views = tuple(ViewScale(name, *scale) for name, scale in zip(names, scales.tolist(), strict=True))
    return CascadeModel(cascade, views, slope, intercept)


def _array(arrays: Mapping[str, np.ndarray], name: str, dtype: type, *shape: int | None) -> np.ndarray:
    """A read-only array of this type and shape, in which None stands for any length."""
    _require(name in arrays, f"it has no array named {name}")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    _require(fits and np.issubdtype(array.dtype, dtype), f"{name} has the wrong shape or type")
    _require(dtype is not np.float64 or (abs(array) < 1e6).all(), f"{name} holds a number out of range")
    array.flags.writeable = False
    return array


def _window(numbers: np.ndarray) -> Window:
    width, height, object_width, object_height = numbers.tolist()
    window = Window(int(width), int(height), object_width, object_height)
    whole = all(CELL <= side <= MAX_WINDOW_SIDE and side % CELL == 0 for side in (width, height))
    _require(whole and window.n_columns * window.n_rows <= MAX_CELLS, f"a window cannot be {width:g} x {height:g}")
    _require(1 <= object_width <= width + CELL and 1 <= object_height <= height + CELL, "the object is out of range")
    return window


def _check_features(features: np.ndarray, window: Window) -> None:
    boxes = features[:, :, :WEIGHT].astype(int)
    far_corners = boxes[:, :, X : Y + 1] + boxes[:, :, WIDTH : HEIGHT + 1]
    _require(
        (boxes >= 0).all() and (far_corners <= (window.n_columns, window.n_rows)).all(), "a feature leaves the window"
    )
    _require((boxes[:, :, CHANNEL] < N_CHANNELS).all(), "a feature names an unknown channel")
    _require((features[:, 0, WEIGHT] == 1).all(), "a feature's first rectangle must have weight 1")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ModelError(otherwise)
