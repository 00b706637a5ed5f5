"""Measuring a detector on annotated photos: how many objects it finds at a given rate of false alarms."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.detection.grouping import overlaps
from facedetect.media.images import read_grey

from .annotations import Annotation

FOUND_OVERLAP = 0.5
"""The least intersection over union at which a box counts as finding an object."""


class Evaluation(NamedTuple):
    """Every box that counts, best first."""

    scores: np.ndarray
    correct: np.ndarray
    n_objects: int
    n_images: int

    def at_threshold(self, threshold: float) -> tuple[float, float]:
        """The recall, and the false alarms an image."""
        correct = self.correct[self.scores >= threshold]
        return float(correct.sum() / max(self.n_objects, 1)), float((~correct).sum() / self.n_images)

    def threshold_for(self, false_alarms_per_image: float) -> float:
        """The lowest threshold that keeps to this rate."""
        too_many = self.scores[~self.correct][int(false_alarms_per_image * self.n_images + 1e-9) :]
        return float(np.nextafter(too_many[0], np.inf)) if len(too_many) else 0.0


def evaluate(
    find: Callable[[np.ndarray], np.ndarray],
    images: Mapping[Path, Sequence[Annotation]],
    min_size: float = 0,
    threads: int | None = None,
) -> Evaluation:
    """Match what `find` returns for each grey image, rows of x, y, width, height and score, to the annotations.

    Objects that are marked ignore, or are smaller than `min_size`, count neither as found nor as missed.
    """

    def judge(path: Path) -> tuple[np.ndarray, np.ndarray, int]:
        truth = np.array([box[:5] for box in images[path]], float).reshape(-1, 5)
        return _match(find(read_grey(path, threads=1)), truth, (truth[:, 4] > 0) | (truth[:, 2:4].mean(1) < min_size))

    by_image, correct_by_image, counts = zip(*thread_map(judge, list(images), threads), strict=True)
    scores, correct = np.concatenate(by_image), np.concatenate(correct_by_image)
    order = np.argsort(-scores, kind="stable")
    return Evaluation(scores[order], correct[order], sum(counts), len(images))


def _match(found: np.ndarray, truth: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Better boxes claim objects first, and a second box on one object is a false alarm."""
    found = found[np.argsort(-found[:, 4], kind="stable")]
    table = overlaps(found, truth)
    excused, table = (table[:, ignored] >= FOUND_OVERLAP / 2).any(axis=1), table[:, ~ignored]
    correct = np.zeros(len(found), bool)
    for index, row in enumerate(table):
        if row.max(initial=0) >= FOUND_OVERLAP:
            correct[index] = True
            table[:, row.argmax()] = 0
    counted = correct | ~excused
    return found[counted, 4], correct[counted], table.shape[1]
