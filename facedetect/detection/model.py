"""A trained cascade as a detector: scan, look again at what the scan proposes, and turn the evidence into a score.

strength of a hit       = its view's weight x (its sum - its view's base), and at least `LEAST_STRENGTH`
evidence of a candidate = its hits' total strength, as revised by the second look
odds                    = exp(slope x ln(evidence) + intercept) x the prior of its size
score                   = odds / (1 + odds)
"""

import functools
import math
from dataclasses import dataclass, field, replace

import numpy as np

from facedetect.boxes import Query, best_first, detections, sizes, within_sizes
from facedetect.planes import Planes

from .cascade import Cascade
from .grouping import Candidates
from .pyramid import Pyramid
from .second_look.interface import THOROUGH_LENIENCY, GroupingOnly, SecondLook, size_prior
from .sliding_window import Scanner

MOST_ENLARGEMENT = 2
"""Objects smaller than the window's are found by enlarging the image, at most this much."""


@dataclass(frozen=True)
class ViewScale:
    """What puts the sums of one branch on the same scale as the others'."""

    name: str
    base: float
    weight: float
    tilt: float = 0.0  # radians clockwise


@dataclass(frozen=True, eq=False)
class CascadeModel:
    """A `facedetect.models.Model`."""

    cascade: Cascade
    views: tuple[ViewScale, ...]
    slope: float
    intercept: float
    second_look: SecondLook = field(default_factory=GroupingOnly)
    min_size: float = 0.0  # from which it searches unless told otherwise; 0 means that of the window's object
    small_size: float = 0.0  # under which a box is doubted
    leniency: float = 0.0  # towards large windows, as in `Scanner`
    label: str = "face"  # the name of what it finds
    reach: float = 1.0  # the second look finds objects this many times smaller than the scan's smallest windows

    def find(self, planes: Planes, query: Query) -> np.ndarray:
        """As `facedetect.models.Model.find`."""
        if not planes.grey.size:
            return detections([], [])
        threshold, min_size, max_size, threads, fast, thorough = query
        smallest, largest = self._smallest(planes, min_size, max_size, fast), max_size or math.inf
        model = self._hasty if fast else self.thorough if thorough else self
        found = model.evidence(Pyramid(planes), smallest, largest, threads)
        log_odds = self.slope * np.log(found.evidence) + self.intercept + np.log(self.prior(found.boxes))
        scores = 0.5 + 0.5 * np.tanh(log_odds / 2)
        wanted, least = scores >= threshold, min_size if min_size and min_size > self.usual_size else None
        if least or max_size:  # a lower `min_size` than usual asks for more, so it drops nothing
            wanted &= within_sizes(found.boxes, least, max_size)
        landmarks = found.details.reshape(-1, 5, 2) if self.has_landmarks else np.nan
        return best_first(detections(found.boxes, scores, landmarks)[wanted])

    def evidence(self, pyramid: Pyramid, min_size: float, max_size: float, threads: int | None) -> Candidates:
        """What the second look leaves of the scan's hits. It has more patience with small ones if they are wanted."""
        small_size = self.small_size * min(min_size / self.usual_size, 1)
        return self.second_look.refine(pyramid, self.hits(pyramid, min_size, max_size, threads), threads, small_size)

    def hits(self, pyramid: Pyramid, min_size: float, max_size: float, threads: int | None) -> Candidates:
        """The windows that the scan accepts, with their strengths as evidence and their views' tilts as details."""
        smallest = max(min(self.reach * min_size, max_size), min_size)
        return self._scanner.scan(pyramid, smallest, max_size, threads).candidates(self.cascade.window, self._scales)

    def prior(self, boxes: np.ndarray) -> np.ndarray:
        return size_prior.py_func(sizes(boxes), self.small_size)

    @property
    def colour(self) -> bool:
        return self.cascade.window.colour or self.second_look.colour

    @property
    def has_landmarks(self) -> bool:
        return self.second_look.has_landmarks

    @property
    def least_size(self) -> float:
        return self.cascade.window.object_size / MOST_ENLARGEMENT

    @property
    def usual_size(self) -> float:
        return self.min_size or self.cascade.window.object_size

    def _smallest(self, planes: Planes, min_size: float | None, max_size: float | None, fast: bool) -> float:
        if min_size:
            return max(min_size, self.least_size)
        size = self.usual_size
        if fast:  # but a small picture is quick anyway, and must not be passed over
            size = min(size * self.second_look.haste.size, max(size, min(planes.size) / 4))
        return max(min(size, max_size or math.inf), self.least_size)

    @functools.cached_property
    def _hasty(self) -> "CascadeModel":
        """The model that a fast search runs."""
        cascade, views, haste = self.cascade, self.views, self.second_look.haste
        if haste.stumps:
            window = replace(cascade.window, levels_per_octave=cascade.window.levels_per_octave[:1])
            cascade = replace(cascade.shortened(len(cascade.trunk) + haste.stumps), window=window)
            rises = (cascade.last_thresholds() - self.cascade.last_thresholds()).tolist()
            views = tuple(replace(view, base=view.base + rise) for view, rise in zip(views, rises, strict=True))
        cascade, second_look = cascade.pruned(haste.pruning), self.second_look.hasty()
        return replace(self, cascade=cascade, views=views, second_look=second_look, leniency=self.leniency / 3)

    @functools.cached_property
    def thorough(self) -> "CascadeModel":
        """The model that a thorough search runs."""
        return replace(self, second_look=self.second_look.thorough(), leniency=THOROUGH_LENIENCY * self.leniency)

    @functools.cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.cascade, self.leniency, self.reach * self.usual_size)

    @functools.cached_property
    def _scales(self) -> np.ndarray:
        return np.array([(view.base, view.weight, view.tilt) for view in self.views], float)
