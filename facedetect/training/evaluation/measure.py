"""Measuring detectors on annotated photos: how many objects each finds at a given rate of false alarms."""

import itertools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.annotations.annotation import Annotation
from facedetect.defaults import THRESHOLD
from facedetect.detector import Detector
from facedetect.errors import InputError
from facedetect.files import one_or_more
from facedetect.media.image_reader import read_planes
from facedetect.planes import Planes
from facedetect.training.readers import list_images, read_annotations

from .matching import BoxStyle, Truth, clipped, excused, fit_style

FOUND_OVERLAP = 0.5
"""The least intersection over union at which a box counts as finding an object."""
LEAST_SCORE = 0.01
"""How far down a model's scores are followed, unless a lower threshold is asked about."""
RATES = (0.01, 0.1, 0.35, 1.0)
BUILT_IN = "built-in"
_SIZES = (0, 16, 24, 32, 48, 64, 96, 128, 256, math.inf)

PathLike = str | os.PathLike[str]
Find = Callable[[np.ndarray], np.ndarray]


class Curve(NamedTuple):
    """A point for each score that occurs, from the highest down."""

    threshold: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    false_alarms_per_image: np.ndarray


class Evaluation(NamedTuple):
    """Every box that counts, best first, and every object that counts."""

    scores: np.ndarray
    correct: np.ndarray
    boxes: np.ndarray  # (n, 5): x, y, width, height as they were judged, and the index in `images`
    objects: np.ndarray  # (m, 5) likewise
    found_at: np.ndarray  # for each object, the score of the box that found it, or -1
    images: list[Path]
    style: BoxStyle
    least_score: float = 0.0  # the search left out boxes below this

    @property
    def n_objects(self) -> int:
        return len(self.objects)

    @property
    def n_images(self) -> int:
        return len(self.images)

    def at_threshold(self, threshold: float) -> tuple[float, float]:
        """The recall, and the false alarms an image."""
        correct = self.correct[self.scores >= threshold]
        return float(correct.sum() / max(self.n_objects, 1)), float((~correct).sum() / self.n_images)

    def threshold_for(self, false_alarms_per_image: float) -> float:
        """A threshold that finds the most within this rate, in as few digits as will do."""
        too_many = self.scores[~self.correct][int(false_alarms_per_image * self.n_images + 1e-9) :]
        if not len(too_many):
            return self.least_score
        weakest = self.scores[self.scores > too_many[0]].min(initial=1)
        rounded = (math.floor(weakest * 10**digits) / 10**digits for digits in range(2, 16))
        return next((value for value in rounded if too_many[0] < value <= weakest), math.nextafter(too_many[0], 2))

    def curve(self) -> Curve:
        last = np.flatnonzero(np.diff(self.scores, append=-np.inf))  # no threshold parts boxes of equal score
        hits = np.cumsum(self.correct)[last]
        return Curve(
            self.scores[last], hits / max(self.n_objects, 1), hits / (last + 1), (last + 1 - hits) / self.n_images
        )

    def average_precision(self) -> float:
        """The mean, over recall, of the best precision at that recall or a higher one, as in Pascal VOC since 2010."""
        curve = self.curve()
        return float(np.diff(curve.recall, prepend=0) @ np.maximum.accumulate(curve.precision[::-1])[::-1])

    def recall_by_size(self, threshold: float) -> list[dict[str, Any]]:
        """For each range of (width + height) / 2 that has objects, their number and the share that is found."""
        sizes, rows = self.objects[:, 2:4].mean(axis=1), []
        for low, high in itertools.pairwise(_SIZES):
            if len(found := self.found_at[(low <= sizes) & (sizes < high)] >= threshold):
                bounds = {"from": low, "below": high if high < math.inf else None}
                rows.append(bounds | {"objects": len(found), "recall": float(found.mean())})
        return rows

    def summary(self, threshold: float = THRESHOLD, rates: Sequence[float] = RATES) -> dict[str, Any]:
        """The figures, ready for JSON."""

        def point(threshold: float) -> dict[str, float]:
            recall, false_alarms = self.at_threshold(threshold)
            kept = self.correct[self.scores >= threshold]
            precision = float(kept.mean()) if len(kept) else 1.0
            return dict(zip(Curve._fields, (threshold, recall, precision, false_alarms), strict=True))

        return {
            "images": self.n_images,
            "objects": self.n_objects,
            "box_style": self.style._asdict(),
            "average_precision": self.average_precision(),
            "at_rates": [{"rate": rate} | point(self.threshold_for(rate)) for rate in rates],
            "at_threshold": point(threshold),
            "by_size": self.recall_by_size(threshold),
            "curve": {name: values.tolist() for name, values in self.curve()._asdict().items()},
        }


def evaluate_models(
    annotations: PathLike | Sequence[PathLike],
    models: PathLike | Sequence[PathLike | None] | None = None,
    *,
    classes: Sequence[str] = (),
    backgrounds: PathLike | Sequence[PathLike] = (),
    min_size: int | None = None,
    max_size: int | None = None,
    fast: bool = False,
    fit_boxes: bool = True,
    least_score: float = LEAST_SCORE,
    threads: int | None = None,
) -> dict[str, Evaluation]:
    """Each model's result, by name, on one or more datasets. None is the built-in face model.

    docs/evaluation.md describes the arguments, which are those of `evaluate-cascade`.
    """
    detectors = load_detectors(
        one_or_more(models), threshold=least_score, min_size=min_size, max_size=max_size, fast=fast
    )
    images = read_test_set(one_or_more(annotations), classes, one_or_more(backgrounds))
    return evaluate_detectors(detectors, images, fit_boxes, threads)


def load_detectors(models: Sequence[PathLike | None], **settings: Any) -> dict[str, Detector]:
    """By the stem of each file's name, or by its whole path where two stems are alike."""
    paths = list(dict.fromkeys(BUILT_IN if model is None else os.fspath(model) for model in models))
    stems = [Path(path).stem for path in paths]
    return {
        stem if stems.count(stem) == 1 else path: Detector(None if path == BUILT_IN else path, threads=1, **settings)
        for path, stem in zip(paths, stems, strict=True)
    }


def read_test_set(
    annotations: Sequence[PathLike], classes: Sequence[str] = (), backgrounds: Sequence[PathLike] = ()
) -> dict[Path, list[Annotation]]:
    """The held-out part of each dataset, and the backgrounds. An image or a box that is given twice counts once."""
    parts = [read_annotations(path, classes, "val") for path in annotations]
    parts += [{image: [] for image in list_images(Path(path))} for path in backgrounds]
    images: dict[Path, dict[Annotation, None]] = {}
    for image, boxes in itertools.chain.from_iterable(part.items() for part in parts):
        images.setdefault(Path(os.path.abspath(image)), {}).update(dict.fromkeys(boxes))
    return {image: list(boxes) for image, boxes in images.items()}


def evaluate_detectors(
    detectors: Mapping[str, Detector],
    images: Mapping[Path, Sequence[Annotation]],
    fit_boxes: bool = True,
    threads: int | None = None,
    step: Callable[[], object] = lambda: None,
) -> dict[str, Evaluation]:
    """Judge the faces that each detector returns. Objects outside its sizes are ignored. `step` follows each image."""
    limits = [(detector.min_size or 0, detector.max_size or math.inf) for detector in detectors.values()]
    sizes = [(box.width + box.height) / 2 for boxes in images.values() for box in boxes if not box.ignore]
    if not all(any(least <= size <= most for size in sizes) for least, most in limits):
        raise InputError(f"the dataset has no objects to find{' within the limits of size' if sizes else ''}")

    def finder(detector: Detector) -> Callable[[Planes], np.ndarray]:
        return lambda planes: np.array([(*f.box, f.score) for f in detector.detect(planes)], float).reshape(-1, 5)

    colour = any(detector.model.colour for detector in detectors.values())
    shapes, found = _search([finder(detector) for detector in detectors.values()], list(images), colour, threads, step)
    return {
        name: _judge(rows, images, shapes, *limit, fit_boxes)._replace(least_score=detector.threshold)
        for (name, detector), rows, limit in zip(detectors.items(), found, limits, strict=True)
    }


def evaluate(
    find: Find,
    images: Mapping[Path, Sequence[Annotation]],
    min_size: float = 0,
    threads: int | None = None,
    fit_boxes: bool = False,
) -> Evaluation:
    """Match what `find` returns for each grey image, rows of x, y, width, height and score, to the annotations.

    Objects that are marked ignore, or are smaller than `min_size`, count neither as found nor as missed.
    """
    shapes, [found] = _search([lambda planes: find(planes.grey)], list(images), False, threads, lambda: None)
    return _judge(found, images, shapes, min_size, math.inf, fit_boxes)


def _search(
    finds: Sequence[Callable[[Planes], np.ndarray]],
    paths: Sequence[Path],
    colour: bool,
    threads: int | None,
    step: Callable[[], object],
) -> tuple[Sequence[tuple[int, int]], list[Sequence[np.ndarray]]]:
    """The size of each image, and for each of `finds` its rows in each image. An image is decoded once."""

    def search(path: Path) -> tuple[Any, ...]:
        planes = read_planes(path, colour, threads=1)
        found = [find(planes)[:, :5] for find in finds]
        step()
        return planes.size, *(rows[np.argsort(-rows[:, 4], kind="stable")] for rows in found)

    shapes, *found = zip(*thread_map(search, paths, threads), strict=True)
    return shapes, list(found)


def _judge(
    found: Sequence[np.ndarray],
    images: Mapping[Path, Sequence[Annotation]],
    shapes: Sequence[tuple[int, int]],
    least: float,
    most: float,
    fit_boxes: bool,
) -> Evaluation:
    truths = [Truth.of(boxes, shape, least, most) for boxes, shape in zip(images.values(), shapes, strict=True)]
    style = fit_style(zip(found, truths, strict=True)) if fit_boxes else BoxStyle()
    parts = [_judge_image(*pair, style, index) for index, pair in enumerate(zip(found, truths, strict=True))]
    scores, correct, boxes, objects, found_at = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    return Evaluation(scores[order], correct[order], boxes[order], objects, found_at, list(images), style)


def _judge_image(found: np.ndarray, truth: Truth, style: BoxStyle, index: int) -> tuple[np.ndarray, ...]:
    """This image's share of the arrays of an `Evaluation`."""
    boxes = style.apply(found)
    visible = clipped(boxes, truth.size)
    seen = visible[:, 2:].min(axis=1) > 0
    boxes, scores = (boxes if truth.has_ellipses else visible)[seen], found[seen, 4]  # ellipses pass the image's edge
    claimed = truth.claims(boxes, FOUND_OVERLAP)
    correct = claimed >= 0
    counted = correct | ~excused(boxes, truth.ignored)
    found_at = np.full(len(truth.boxes), -1.0)
    found_at[claimed[correct]] = scores[correct]
    boxes, objects = (np.insert(rows, 4, index, axis=1) for rows in (boxes[counted], truth.boxes))
    return scores[counted], correct[counted], boxes, objects, found_at
