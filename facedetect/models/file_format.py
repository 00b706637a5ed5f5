"""The model file: plain arrays in NumPy's .npz, with no pickle. docs/model-format.md describes each one."""

import dataclasses
import io
import itertools
import os
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from facedetect.detection.cascade import STAGE_SIZE, Cascade, Stages, Window
from facedetect.detection.channels import CELL
from facedetect.detection.haar import CHANNEL, HEIGHT, N_RECTANGLES, WEIGHT, WIDTH, X, Y
from facedetect.detection.integral import MAX_CELLS
from facedetect.detection.model import CascadeModel, ViewScale
from facedetect.detection.second_look.interface import GroupingOnly, SecondLook
from facedetect.detection.second_look.networks.chain import Networks
from facedetect.detection.second_look.networks.refiner import MOST_LOG_ODDS
from facedetect.detection.second_look.stumps.alignment import Step, Steps
from facedetect.detection.second_look.stumps.regression import N_OUTPUTS, Regressor
from facedetect.errors import ModelError, describe
from facedetect.files import atomic_path

from .checks import BAD_OBJECT, MAX_STEPS, checked_array, checked_window, require
from .network_arrays import read_refiners, refiner_arrays

VERSION = 5
MAX_BYTES = 32 << 20
MAX_VIEWS = 64
MAX_LEVELS = 8
MAX_LABEL = 200
# The arrays that each format added, with the values that an earlier file implies.
_ADDED: dict[int, dict[str, Any]] = {
    2: {"levels_per_octave": [3], "steps": np.empty((0, 5))},
    3: {"colour": False, "skips_rows": False, "overhang": 0.25, "sizes": [0.0, 0.0], "looks": np.empty((0, 8))},
    4: {"linear": False, "leniency": 0.0, "label": "face"},
    5: {"reach": 1.0, "sure": MOST_LOG_ODDS, "refiners": np.empty((0, 12))},  # format 4 need not have `refiners`
}


def save_model(model: CascadeModel, path: str | os.PathLike[str]) -> None:
    """Write `model` atomically. Equal models give equal bytes."""
    look = model.second_look
    arrays: dict[str, Any] = (
        cascade_arrays(model.cascade)
        | step_arrays(look.steps if isinstance(look, Steps) else ())
        | refiner_arrays(look.refiners if isinstance(look, Networks) else ())
        | {
            "facedetect_version": np.array(VERSION, np.int64),
            "view_names": np.array([view.name for view in model.views], str),
            "view_scales": np.array([(view.base, view.weight) for view in model.views], float),
            "view_tilts": np.array([view.tilt for view in model.views], float),
            "score": np.array([model.slope, model.intercept], float),
            "has_landmarks": np.array(model.has_landmarks),
            "sizes": np.array([model.min_size, model.small_size], float),
            "leniency": np.array(model.leniency, float),
            "label": np.array(model.label),
            "sure": np.array(look.sure if isinstance(look, Networks) else MOST_LOG_ODDS, float),
            "reach": np.array(model.reach, float),
        }
    )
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
    require(sum(item.file_size for item in items) <= MAX_BYTES, "it holds more than 32 MB")
    arrays = {}
    for item in items:
        require(item.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "NumPy did not compress it")
        if item.filename.endswith(".npy"):
            with archive.open(item) as member:
                content = io.BytesIO(member.read(item.file_size))
            arrays[item.filename.removesuffix(".npy")] = np.lib.format.read_array(content, allow_pickle=False)
    return arrays


def upgraded(arrays: Mapping[str, np.ndarray], version: int) -> dict[str, np.ndarray]:
    """The arrays of a file of this format, and those that later formats added."""
    added = (item for since, values in _ADDED.items() if since > version for item in values.items())
    return {name: np.array(value) for name, value in added} | dict(arrays)


def cascade_arrays(cascade: Cascade) -> dict[str, Any]:
    """The arrays that hold a cascade, in a model or in a checkpoint."""
    *window, levels, colour, overhang, skips_rows, linear = dataclasses.astuple(cascade.window)
    numbers = {"window": np.array(window, float), "levels_per_octave": np.array(levels, np.int64)}
    numbers |= {"colour": np.array(colour), "overhang": np.array(overhang, float), "skips_rows": np.array(skips_rows)}
    stages = dict(zip(("features", "thresholds", "leaves", "floors"), vars(cascade.stages).values(), strict=True))
    return {**numbers, "linear": np.array(linear), "ends": cascade.ends, **stages}


def read_cascade(arrays: Mapping[str, np.ndarray]) -> Cascade:
    """The checked inverse of `cascade_arrays`."""
    window = checked_window(checked_array(arrays, "window", np.float64, 4))
    levels = tuple(checked_array(arrays, "levels_per_octave", np.int64, None).tolist())
    require(levels and all(1 <= count <= MAX_LEVELS for count in levels), "levels_per_octave is out of range")
    flags: dict[str, Any] = {name: _flag(arrays, name) for name in ("colour", "skips_rows", "linear")}
    overhang = _number(arrays, "overhang", 0, 0.5)
    window = dataclasses.replace(window, levels_per_octave=levels, overhang=overhang, **flags)
    ends = [0, *checked_array(arrays, "ends", np.int64, None).tolist()]
    require(3 <= len(ends) <= MAX_VIEWS + 2, f"it must have from 1 to {MAX_VIEWS} views")
    require(ends == sorted(ends) and not any(end % STAGE_SIZE for end in ends), "its views are not whole stages")
    require(window.n_columns * window.n_rows <= MAX_CELLS, f"a window cannot be {window.width} x {window.height}")
    require(max(window.object_width - window.width, window.object_height - window.height) <= CELL, BAD_OBJECT)
    features, thresholds = _stumps(arrays, "", window, ends[-1])
    leaves = checked_array(arrays, "leaves", np.int16, ends[-1], 2)
    least_sums = checked_array(arrays, "floors", np.int16, ends[-1] // STAGE_SIZE)
    trunk, *branches = (
        Stages(features[a:b], thresholds[a:b], leaves[a:b], least_sums[a // STAGE_SIZE : b // STAGE_SIZE])
        for a, b in itertools.pairwise(ends)
    )
    return Cascade(window, trunk, tuple(branches))


def step_arrays(steps: Sequence[Step]) -> dict[str, Any]:
    """The arrays that hold the steps of the second look, in a model or in a checkpoint."""
    rows = [(*dataclasses.astuple(step.window)[:4], step.weight) for step in steps]
    arrays = {"steps": np.array(rows, float).reshape(-1, 5)}
    arrays["steps_in_colour"] = np.array(any(step.window.colour for step in steps))
    for index, step in enumerate(steps):
        for prefix, part in (f"step{index}_", step.stages), (f"step{index}_regression_", step.regressor):
            arrays |= {prefix + name: getattr(part, name) for name in ("features", "thresholds", "leaves")}
        if step.filters:
            arrays[f"step{index}_least_sum"] = np.array(step.least_sum, float)
    return arrays


def read_steps(arrays: Mapping[str, np.ndarray], scan: Window) -> tuple[Step, ...]:
    """The checked inverse of `step_arrays`."""
    rows, steps = checked_array(arrays, "steps", np.float64, None, 5), []
    require(len(rows) <= MAX_STEPS, f"it has more than {MAX_STEPS} steps")
    colour = _flag(arrays, "steps_in_colour") if "steps_in_colour" in arrays else scan.colour
    for index, row in enumerate(rows):
        window, prefix = dataclasses.replace(checked_window(row[:4], colour), linear=scan.linear), f"step{index}_"
        leaves = checked_array(arrays, f"{prefix}leaves", np.int16, None, 2)
        require(len(leaves) % STAGE_SIZE == 0, "its steps are not whole stages")
        least_sums = np.full(len(leaves) // STAGE_SIZE, np.iinfo(np.int16).min, np.int16)
        stages = Stages(*_stumps(arrays, prefix, window, len(leaves)), leaves, least_sums)
        vectors = checked_array(arrays, f"{prefix}regression_leaves", np.int16, None, N_OUTPUTS)
        regressor = Regressor(*_stumps(arrays, f"{prefix}regression_", window, len(vectors) - 1), vectors)
        require(row[4] > 0, "a step's weight must be positive")
        least_sum = checked_array(arrays, name, np.float64) if (name := f"{prefix}least_sum") in arrays else -np.inf
        steps.append(Step(window, stages, float(row[4]), regressor, float(least_sum)))
    return tuple(steps)


def _model(arrays: Mapping[str, np.ndarray]) -> CascadeModel:
    version = checked_array(arrays, "facedetect_version", np.int64)
    require(1 <= version <= VERSION, f"it has format {version}, and this facedetect reads formats 1 to {VERSION}")
    cascade = read_cascade(arrays := upgraded(arrays, int(version)))
    require(all(len(cascade.trunk) + len(branch) for branch in cascade.branches), "a view has no stumps")
    names = checked_array(arrays, "view_names", np.str_, len(cascade.branches)).tolist()
    scales = checked_array(arrays, "view_scales", np.float64, len(names), 2)
    slope, intercept = checked_array(arrays, "score", np.float64, 2).tolist()
    require(slope > 0 and (scales[:, 1] > 0).all(), "its scores fall as the evidence grows")
    tilts = checked_array(arrays, "view_tilts", np.float64, len(names)) if version > 1 else np.zeros(len(names))
    views = tuple(map(ViewScale, names, *scales.T.tolist(), tilts.tolist()))
    sizes, label = checked_array(arrays, "sizes", np.float64, 2).tolist(), str(checked_array(arrays, "label", np.str_))
    require(min(sizes) >= 0, "a size is out of range")
    require(label.isprintable() and 1 <= len(label) <= MAX_LABEL, "its label is not a name")
    leniency, reach = _number(arrays, "leniency", 0, 5), _number(arrays, "reach", 1, 2)
    steps = read_steps(arrays, cascade.window)
    marks = _flag(arrays, "has_landmarks") if version > 2 else bool(steps)
    refiners = read_refiners(arrays, cascade.window.colour, marks)
    require(not (steps and refiners) and (steps or refiners or not marks), "its second look does not add up")
    networks = Networks(refiners, marks, _number(arrays, "sure", -MOST_LOG_ODDS, MOST_LOG_ODDS), leniency)
    look: SecondLook = Steps(steps) if steps else networks if refiners else GroupingOnly()
    return CascadeModel(cascade, views, slope, intercept, look, sizes[0], sizes[1], leniency, label, reach)


def _flag(arrays: Mapping[str, np.ndarray], name: str) -> bool:
    return bool(checked_array(arrays, name, np.bool_))


def _number(arrays: Mapping[str, np.ndarray], name: str, least: float, most: float) -> float:
    number = float(checked_array(arrays, name, np.float64))
    require(least <= number <= most, f"{name} is out of range")
    return number


def _stumps(arrays: Mapping[str, np.ndarray], prefix: str, window: Window, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The features and the thresholds."""
    features = checked_array(arrays, f"{prefix}features", np.int16, count, N_RECTANGLES, 6)
    boxes = features[:, :, :WEIGHT].astype(int)
    far_corners = boxes[:, :, X : Y + 1] + boxes[:, :, WIDTH : HEIGHT + 1]
    is_inside = (boxes >= 0).all() and (far_corners <= (window.n_columns, window.n_rows)).all()
    require(is_inside, "a feature leaves the window")
    require((boxes[:, :, CHANNEL] < window.n_channels).all(), "a feature names an unknown channel")
    require((features[:, 0, WEIGHT] == 1).all(), "a feature's first rectangle must have weight 1")
    return features, checked_array(arrays, f"{prefix}thresholds", np.int16, count)
