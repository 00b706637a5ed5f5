"""The trial that decides whether a second look is kept: average precision on data that training has not seen."""

import math

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.annotations.annotation import Annotation
from facedetect.boxes import Query
from facedetect.detection.model import CascadeModel
from facedetect.training.data.dataset import Dataset, Photo, Positive, planes_of
from facedetect.training.evaluation.curves import Curve
from facedetect.training.evaluation.matching import Truth, clipped, excused
from facedetect.training.evaluation.measure import FOUND_OVERLAP


def passes(model: CascadeModel, alone: CascadeModel, held_out: Dataset, threads: int | None) -> bool:
    """A second look mostly helps and few objects say little, so it may fall short by a standard error."""
    to_beat = merit(alone, held_out, threads)
    return merit(model, held_out, threads) > to_beat - math.sqrt(to_beat * abs(1 - to_beat) / len(held_out.positives))


def merit(model: CascadeModel, held_out: Dataset, threads: int | None) -> float:
    """Whole photos are searched as a user would, so a loose box costs a miss and a false alarm."""

    def judge(item: Photo | Positive) -> tuple[np.ndarray, np.ndarray, int]:
        planes, is_whole = planes_of(item), isinstance(item, Photo)
        rows = item.boxes[:, :5].tolist() if isinstance(item, Photo) else [item.box]
        truth = Truth.of([Annotation(*row) for row in rows], planes.size, 0, math.inf)
        found = model.find(planes, Query(threads=1))
        boxes = clipped(found["box"], planes.size)
        correct = truth.claims(boxes, FOUND_OVERLAP) >= 0
        counted = correct | (is_whole & ~excused(boxes, truth.ignored))  # a crop may show other objects
        return found["score"][counted], correct[counted], len(truth.boxes)

    items = held_out.pictures()
    scores, correct, counts = zip(*thread_map(judge, items, threads), strict=True)
    return Curve.of(np.concatenate(scores), np.concatenate(correct), sum(counts), len(items)).average_precision()
