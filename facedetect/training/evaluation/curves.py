"""Recall, precision and false alarms as the threshold falls."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """A point for each score that occurs, from the highest down."""

    threshold: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    false_alarms_per_image: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, correct: np.ndarray, n_objects: int, n_images: int) -> "Curve":
        """From the score of each box, and whether it finds an object."""
        order = np.argsort(-scores, kind="stable")
        last = np.flatnonzero(np.diff(scores[order], append=-np.inf))  # no threshold parts boxes of equal score
        hits = np.cumsum(correct[order])[last]
        return cls(scores[order][last], hits / max(n_objects, 1), hits / (last + 1), (last + 1 - hits) / n_images)

    def average_precision(self) -> float:
        """The mean, over recall, of the best precision at that recall or a higher one, as in Pascal VOC since 2010."""
        return float(np.diff(self.recall, prepend=0) @ np.maximum.accumulate(self.precision[::-1])[::-1])
