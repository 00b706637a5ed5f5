"""Measuring detectors on annotated photos: how many objects each finds at a given rate of false alarms."""

import itertools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.annotations.annotation import Annotation
from facedetect.boxes import best_first, detections, sizes
from facedetect.defaults import THRESHOLD
from facedetect.detector import Detector
from facedetect.errors import InputError
from facedetect.files import one_or_more
from facedetect.media.images.image_reader import read_planes
from facedetect.planes import Planes
from facedetect.training.readers import list_images, read_annotations

from .curves import Curve
from .matching import BoxStyle, Truth, clipped, excused, fit_style
from .wider_subsets import WiderPhoto, find_subsets, subset_precisions

FOUND_OVERLAP = 0.5
"""The least intersection over union at which a box counts as finding an object."""
LEAST_SCORE = 0.01
"""How far down a model's scores are followed, unless a lower threshold is asked about."""
RATES = (0.01, 0.1, 0.35, 1.0)
BUILT_IN = "built-in"
PLACED = np.dtype([("box", float, 4), ("image", np.intp)])
"""A box, and the index of its image."""
_SIZES = (0, 16, 24, 32, 48, 64, 96, 128, 256, math.inf)

PathLike = str | os.PathLike[str]
Find = Callable[[np.ndarray], np.ndarray]


class Evaluation(NamedTuple):
    """Every box that counts, best first, and every object that counts. `evaluate` has an example.

    Attributes
    ----------
    scores : float array, shape (n_boxes,)
        The score of each box.
    correct : bool array, shape (n_boxes,)
        Whether each box finds an object.
    boxes, objects : record arrays
        Each has a "box", as it was judged, and the index of its "image".
    found_at : float array, shape (n_objects,)
        The score of the box that found each object, or -1 (less, if some scores are negative).
    images : list of Path
        The photos.
    style : BoxStyle
        The shift and the stretch that were fitted to the boxes.
    least_score : float
        The search left out boxes below this.
    subsets : mapping or None
        On WIDER FACE val, the average precisions by its own protocol.
    """

    scores: np.ndarray
    correct: np.ndarray
    boxes: np.ndarray
    objects: np.ndarray
    found_at: np.ndarray
    images: list[Path]
    style: BoxStyle
    least_score: float = 0.0
    subsets: Mapping[str, float] | None = None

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
        above = math.nextafter(too_many[0], math.inf)
        weakest = min(self.scores[self.scores >= above], default=max(above, 1))
        rounded = (math.floor(weakest * 10**digits) / 10**digits for digits in range(2, 16))
        return next((value for value in rounded if above <= value <= weakest), above)

    def curve(self) -> Curve:
        """Arrays `threshold`, `recall`, `precision` and `false_alarms_per_image`, from the highest score down."""
        return Curve.of(self.scores, self.correct, self.n_objects, self.n_images)

    def average_precision(self) -> float:
        """The area under the precision-recall curve, as in Pascal VOC since 2010."""
        return self.curve().average_precision()

    def recall_by_size(self, threshold: float) -> list[dict[str, Any]]:
        """For each range of (width + height) / 2 that has objects, their number and the share that is found."""
        size, rows = sizes(self.objects["box"]), []
        for low, high in itertools.pairwise(_SIZES):
            if len(found := self.found_at[(low <= size) & (size < high)] >= threshold):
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
            **({"subsets": dict(self.subsets)} if self.subsets else {}),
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
    images: PathLike | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    fast: bool = False,
    fit_boxes: bool = True,
    least_score: float = LEAST_SCORE,
    threads: int | None = None,
) -> dict[str, Evaluation]:
    """Measure models on annotated photos, as `evaluate-cascade` does.

    Parameters
    ----------
    annotations : path or sequence of paths
        Datasets. Of one with splits, the held-out part is read.
    models : path, None, or a sequence of those
        Trained models, OpenCV cascades or "stumps". None is the face model.
    classes : sequence of str
        The object, where a dataset has several kinds.
    backgrounds : path or sequence of paths
        Further images, in which every box is a false alarm.
    images : path or None
        The folder of the annotated images, if they are not in a usual place.
    min_size, max_size : int or None
        Search only these sizes, and ignore objects of other sizes.
    fast : bool
        As for `Detector`.
    fit_boxes : bool
        Fit each model's way of drawing boxes to the dataset's.
    least_score : float
        How far down the scores are followed.
    threads : int or None
        None is every core.

    Returns
    -------
    dict of str to Evaluation
        By the stem of each model's file. The face model is "built-in".

    References
    ----------
    Mathias, Benenson, Pedersoli and Van Gool, "Face detection without bells and whistles", ECCV 2014.

    Examples
    --------
    >>> _ = Path("test.dat").write_text("data/astronaut.jpg 1 180 63 89 110")
    >>> evaluate_models("test.dat")["built-in"].average_precision()
    1.0
    """
    detectors = load_detectors(
        one_or_more(models), threshold=least_score, min_size=min_size, max_size=max_size, fast=fast
    )
    datasets = list(map(Path, one_or_more(annotations)))
    test_set = read_test_set(datasets, classes, one_or_more(backgrounds), images)
    return evaluate_detectors(detectors, test_set, fit_boxes, threads, wider=find_subsets(datasets))


def load_detectors(models: Sequence[PathLike | None], **settings: Any) -> dict[str, Detector]:
    """By the stem of each file's name, or by its whole path where two stems are alike."""
    paths = list(dict.fromkeys(BUILT_IN if model is None else os.fspath(model) for model in models))
    stems = [Path(path).stem for path in paths]
    return {
        stem if stems.count(stem) == 1 else path: Detector(None if path == BUILT_IN else path, threads=1, **settings)
        for path, stem in zip(paths, stems, strict=True)
    }


def read_test_set(
    annotations: Sequence[PathLike],
    classes: Sequence[str] = (),
    backgrounds: Sequence[PathLike] = (),
    folder: PathLike | None = None,
) -> dict[Path, list[Annotation]]:
    """The held-out part of each dataset, and the backgrounds. An image or a box that is given twice counts once."""
    parts = [read_annotations(path, classes, "val", folder) for path in annotations]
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
    wider: Mapping[str, WiderPhoto] | None = None,
) -> dict[str, Evaluation]:
    """Judge the faces that each detector returns. Objects outside its sizes are ignored. `step` follows each image."""
    limits = [(detector.min_size or 0, detector.max_size or math.inf) for detector in detectors.values()]
    counted = [(box.width + box.height) / 2 for boxes in images.values() for box in boxes if not box.ignore]
    if not all(any(least <= size <= most for size in counted) for least, most in limits):
        raise InputError(f"the dataset has no objects to find{' within the limits of size' if counted else ''}")

    def find(detector: Detector, planes: Planes) -> np.ndarray:
        faces = detector.detect(planes)
        return detections([face.box for face in faces], [face.score for face in faces])

    colour = any(detector.colour for detector in detectors.values())
    shapes, found = _search([partial(find, each) for each in detectors.values()], list(images), colour, threads, step)
    results = {}
    for (name, detector), records, limit in zip(detectors.items(), found, limits, strict=True):
        subsets = subset_precisions(wider or {}, dict(zip((image.stem for image in images), records, strict=True)))
        truths = [Truth.of(boxes, shape, *limit) for boxes, shape in zip(images.values(), shapes, strict=True)]
        result = _judge(records, truths, list(images), fit_boxes)
        results[name] = result._replace(least_score=detector.threshold, subsets=subsets or None)
    return results


def evaluate(
    find: Find,
    images: Mapping[Path, Sequence[Annotation]],
    min_size: float = 0,
    threads: int | None = None,
    fit_boxes: bool = False,
) -> Evaluation:
    """Measure any detector on annotated photos.

    Parameters
    ----------
    find : callable
        From a grey uint8 array (H, W) to an array (n, 5) with rows of x, y, width, height and score. The scores may
        have any scale.
    images : mapping
        The annotations of each photo, as `read_annotations` gives them.
    min_size : float
        Objects that are smaller, like those marked ignore, count neither as found nor as missed.
    threads : int or None
        How many may call `find` at once. None is every core.
    fit_boxes : bool
        Fit the detector's way of drawing boxes to the dataset's.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> images = {Path("data/astronaut.jpg"): [Annotation(180, 63, 89, 110)]}
    >>> result = evaluate(lambda grey: np.array([[180, 60, 90, 110, 0.9], [0, 0, 50, 50, 0.3]]), images)
    >>> result.at_threshold(0.5), result.at_threshold(0.2)
    ((1.0, 0.0), (1.0, 1.0))
    """

    def records(planes: Planes) -> np.ndarray:
        rows = np.array([row[:5] for row in find(planes.grey)], float)
        if len(rows) and rows.shape[1] < 5:
            raise InputError("find must give rows of five numbers: x, y, width, height and score")
        return detections(rows[:, :4], rows[:, 4]) if len(rows) else detections([], [])

    shapes, [found] = _search([records], list(images), False, threads, lambda: None)
    truths = [Truth.of(boxes, shape, min_size, math.inf) for boxes, shape in zip(images.values(), shapes, strict=True)]
    result = _judge(found, truths, list(images), fit_boxes)
    return result._replace(least_score=float(result.scores.min(initial=0)))


def _search(
    finds: Sequence[Callable[[Planes], np.ndarray]],
    paths: Sequence[Path],
    colour: bool,
    threads: int | None,
    step: Callable[[], object],
) -> tuple[Sequence[tuple[int, int]], list[Sequence[np.ndarray]]]:
    """The size of each image, and for each of `finds` its detections in each image. An image is decoded once."""

    def search(path: Path) -> tuple[Any, ...]:
        planes = read_planes(path, colour, threads=1)
        found = [best_first(find(planes)) for find in finds]
        step()
        return planes.size, *found

    shapes, *found = zip(*thread_map(search, paths, threads), strict=True)
    return shapes, list(found)


def _judge(found: Sequence[np.ndarray], truths: Sequence[Truth], images: list[Path], fit_boxes: bool) -> Evaluation:
    style = fit_style(zip((records["box"] for records in found), truths, strict=True)) if fit_boxes else BoxStyle()
    parts = [_judge_image(*pair, style, index) for index, pair in enumerate(zip(found, truths, strict=True))]
    scores, correct, boxes, objects, found_at = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    found_at[np.isnan(found_at)] = scores.min(initial=0) - 1
    return Evaluation(scores[order], correct[order], boxes[order], objects, found_at, images, style)


def _judge_image(found: np.ndarray, truth: Truth, style: BoxStyle, index: int) -> tuple[np.ndarray, ...]:
    """This image's share of the arrays of an `Evaluation`."""
    boxes = style.apply(found["box"])
    visible = clipped(boxes, truth.size)
    seen = visible[:, 2:].min(axis=1) > 0
    # Ellipses pass the image's edge, so their boxes may too.
    boxes, scores = (boxes if truth.has_ellipses else visible)[seen], found["score"][seen]
    claimed = truth.claims(boxes, FOUND_OVERLAP)
    correct = claimed >= 0
    counted = correct | ~excused(boxes, truth.ignored)
    found_at = np.full(len(truth.boxes), np.nan)
    found_at[claimed[correct]] = scores[correct]
    return scores[counted], correct[counted], _placed(boxes[counted], index), _placed(truth.boxes, index), found_at


def _placed(boxes: np.ndarray, image: int) -> np.ndarray:
    records = np.empty(len(boxes), PLACED)
    records["box"], records["image"] = boxes, image
    return records
