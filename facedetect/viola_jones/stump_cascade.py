"""Cascades of stumps on upright Haar features, stage by stage, and their file in the layout of opencv_traincascade."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .xml_cascade import XmlCascade
from .xml_format import STAGE_EPSILON, parse_cascade


class StumpStage(NamedTuple):
    features: np.ndarray  # (n_stumps, 3, 5): each rectangle's x, y, width, height and weight
    thresholds: np.ndarray  # (n_stumps,)
    leaves: np.ndarray  # (n_stumps, 2): under the threshold, and from it on
    stage_threshold: float  # the least sum that passes


def join_stages(width: int, height: int, stages: Sequence[StumpStage]) -> XmlCascade:
    """The cascade as OpenCV will read it from its file, which can move a stage threshold's last digit."""
    return parse_cascade(_format_stages(width, height, stages))


def split_stages(cascade: XmlCascade) -> list[StumpStage]:
    """The inverse of `join_stages`."""
    features = np.dstack([cascade.rectangles, cascade.weights])
    spans = itertools.starmap(slice, itertools.pairwise(cascade.stage_starts.tolist()))
    return [
        StumpStage(features[span], cascade.thresholds[span], cascade.leaves[span], threshold)
        for span, threshold in zip(spans, cascade.stage_thresholds.tolist(), strict=True)
    ]


def format_cascade(cascade: XmlCascade) -> bytes:
    """The XML file. Nine digits give every float32 back exactly."""
    return _format_stages(cascade.width, cascade.height, split_stages(cascade))


def _format_stages(width: int, height: int, stages: Sequence[StumpStage]) -> bytes:
    numbers = itertools.count()

    def stump(threshold: float, leaves: np.ndarray) -> str:
        node = f"0 -1 {next(numbers)} {threshold:.8e}"
        return _tag("_", _tag("internalNodes", node) + _tag("leafValues", f"{leaves[0]:.8e} {leaves[1]:.8e}"))

    def stage_lines(stage: StumpStage) -> list[str]:
        head = _tag("maxWeakCount", len(stage.leaves)), _tag("stageThreshold", f"{_written_threshold(stage):.8e}")
        return _block("_", [*head, *_block("weakClassifiers", map(stump, stage.thresholds, stage.leaves))])

    def feature(rectangles: np.ndarray) -> str:
        used = rectangles[: max(1, np.flatnonzero(rectangles[:, 4]).max(initial=0) + 1)]
        items = (_tag("_", "{:.0f} {:.0f} {:.0f} {:.0f} {:#.9g}".format(*rectangle)) for rectangle in used)
        return _tag("_", _tag("rects", "".join(items)) + _tag("tilted", 0))

    lines = [
        _tag("stageType", "BOOST"),
        _tag("featureType", "HAAR"),
        _tag("height", height),
        _tag("width", width),
        _tag("stageParams", _tag("maxWeakCount", max(len(stage.leaves) for stage in stages))),
        _tag("featureParams", _tag("maxCatCount", 0)),
        _tag("stageNum", len(stages)),
        *_block("stages", [line for stage in stages for line in stage_lines(stage)]),
        *_block("features", [feature(rectangles) for stage in stages for rectangles in stage.features]),
    ]
    return "\n".join(['<?xml version="1.0"?>', *_block("opencv_storage", _block("cascade", lines)), ""]).encode()


def _written_threshold(stage: StumpStage) -> np.float32:
    """The number that comes nearest to the stage threshold once OpenCV has taken its epsilon off."""
    wanted = np.float32(stage.stage_threshold)
    guess = wanted + STAGE_EPSILON
    options = np.array([guess, *np.nextafter(guess, np.array([-np.inf, np.inf], np.float32))])
    return options[abs(options - STAGE_EPSILON - wanted).argmin()]


def _tag(name: str, content: object) -> str:
    return f"<{name}>{content}</{name}>"


def _block(name: str, lines: Iterable[str]) -> list[str]:
    return [f"<{name}>", *(f"  {line}" for line in lines), f"</{name}>"]
