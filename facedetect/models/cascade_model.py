"""A trained cascade as a detector: scan, group, and turn each group's evidence into a score.

strength of a hit = its view's weight x (its sum - its view's base), and at least `LEAST_STRENGTH`
score of a group  = 1 / (1 + exp(-(slope x ln(total strength) + intercept)))
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from facedetect.detection.cascade import UNIT, Cascade
from facedetect.detection.grouping import group_hits
from facedetect.detection.sliding_window import Scanner
from facedetect.detection.tile_scan import SUM, VIEW

LEAST_STRENGTH = 0.2
MOST_ENLARGEMENT = 2
"""Objects smaller than the window's are found by enlarging the image, at most this much."""


@dataclass(frozen=True)
class ViewScale:
    """What puts the sums of one branch on the same scale as the others'."""

    name: str
    base: float
    weight: float


@dataclass(frozen=True, eq=False)
class CascadeModel:
    cascade: Cascade
    views: tuple[ViewScale, ...]
    slope: float
    intercept: float

    def find(
        self,
        grey: np.ndarray,
        threshold: float,
        min_size: float | None,
        max_size: float | None,
        threads: int | None,
        fast: bool = False,
    ) -> np.ndarray:
        """As `facedetect.models.Model.find`."""
        natural, largest = self.cascade.window.object_size, max_size or math.inf
        smallest = max(min_size or min(natural, largest), natural / MOST_ENLARGEMENT)
        groups = self.evidence(grey, smallest, largest, threads)
        groups[:, 4] = 0.5 + 0.5 * np.tanh((self.slope * np.log(groups[:, 4]) + self.intercept) / 2)
        return groups[groups[:, 4] >= threshold]

    def evidence(self, grey: np.ndarray, min_size: float, max_size: float, threads: int | None) -> np.ndarray:
        """Rows of x, y, width, height and total strength, strongest first."""
        scan = self._scanner.scan(grey, min_size, max_size, threads)
        base, weight = self._scales[:, scan.hits[:, VIEW]]
        strengths = np.maximum(weight * (scan.hits[:, SUM] / UNIT - base), LEAST_STRENGTH)
        return group_hits(scan.boxes(self.cascade.window), strengths)

    @functools.cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.cascade)

    @functools.cached_property
    def _scales(self) -> np.ndarray:
        return np.array([(view.base, view.weight) for view in self.views]).T
