"""A trained cascade as a detector: scan, group, look again, and turn each object's evidence into a score.

strength of a hit       = its view's weight x (its sum - its view's base), and at least `LEAST_STRENGTH`
evidence of a candidate = its hits' total strength x exp(the total of its steps' weighted sums)
score                   = 1 / (1 + exp(-(slope x ln(evidence) + intercept)))
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.boxes import detections
from facedetect.detection.cascade import UNIT, Cascade
from facedetect.detection.grouping import group_hits
from facedetect.detection.pyramid import Octaves
from facedetect.detection.second_look.alignment import Step, align
from facedetect.detection.second_look.pose import Poses
from facedetect.detection.sliding_window import Scanner
from facedetect.detection.tile_scan import SUM, VIEW
from facedetect.planes import Planes

LEAST_STRENGTH = 0.2
MOST_ENLARGEMENT = 2
"""Objects smaller than the window's are found by enlarging the image, at most this much."""
FAST_SIZE = 2.25
"""A fast search starts from this many times the window's size."""
_FAST_STUMPS, _FAST_PRUNING = 384, 0.6
_SIZE_SLACK = 1.25  # by which a box, which is an estimate, may pass a size limit
_SCAN_SHARE = 0.25  # of a box; the scan's own, a mean of many windows, tempers the regressors' worst misses
_BATCH = 32  # candidates that a thread aligns at a time


@dataclass(frozen=True)
class ViewScale:
    """What puts the sums of one branch on the same scale as the others'."""

    name: str
    base: float
    weight: float
    tilt: float = 0.0  # radians clockwise


@dataclass(frozen=True, eq=False)
class CascadeModel:
    cascade: Cascade
    views: tuple[ViewScale, ...]
    slope: float
    intercept: float
    steps: tuple[Step, ...] = ()

    colour = False

    @property
    def has_landmarks(self) -> bool:
        return bool(self.steps)

    @property
    def least_size(self) -> float:
        return self.cascade.window.object_size / MOST_ENLARGEMENT

    def find(
        self,
        planes: Planes,
        threshold: float,
        min_size: float | None,
        max_size: float | None,
        threads: int | None,
        fast: bool = False,
    ) -> np.ndarray:
        """As `facedetect.models.Model.find`."""
        grey = planes.grey
        natural, largest = self.cascade.window.object_size, max_size or math.inf
        smallest = max(min_size or min(natural * FAST_SIZE**fast, largest), natural / MOST_ENLARGEMENT)
        if fast and not min_size:  # a small picture is quick anyway, and must not be passed over
            smallest = min(smallest, max(natural, min(grey.shape) / 4))
        rows = (self._fast if fast and self.steps else self).evidence(grey, smallest, largest, threads)
        rows[:, 4] = 0.5 + 0.5 * np.tanh((self.slope * np.log(rows[:, 4]) + self.intercept) / 2)
        wanted = rows[:, 4] >= threshold
        if min_size or max_size:
            sizes = rows[:, 2:4].mean(axis=1)
            wanted &= (sizes * _SIZE_SLACK >= (min_size or 0)) & (sizes <= largest * _SIZE_SLACK)
        rows = rows[wanted]
        return detections(rows[:, :4], rows[:, 4], rows[:, 5:].reshape(-1, 5, 2) if self.steps else np.nan)

    def evidence(self, grey: np.ndarray, min_size: float, max_size: float, threads: int | None) -> np.ndarray:
        """Rows of x, y, width, height, evidence and any landmarks, most evidence first."""
        found, octaves = self.candidates(grey, min_size, max_size, threads)
        if not self.steps:
            return found[:, :5]
        found = found[found[:, 4] > 1.5 * LEAST_STRENGTH]  # a lone hit of the least strength is not worth a look
        if not len(found):
            return np.empty((0, 15))

        def look_again(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            kept, evidence, shapes = align(self.steps, octaves, Poses.of_boxes(rows, rows[:, 5]), np.log(rows[:, 4]))
            shapes[:, :4] += _SCAN_SHARE * (rows[kept, :4] - shapes[:, :4])
            return evidence, shapes

        parts = thread_map(look_again, [found[at : at + _BATCH] for at in range(0, len(found), _BATCH)], threads)
        evidence, shapes = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        usable = abs(shapes[:, :4]).max(axis=1) < 4 * max(grey.shape)  # a damaged model can put a box anywhere
        return group_hits(shapes[usable], np.exp(np.minimum(np.maximum(evidence[usable], -300), 300)))

    def candidates(
        self, grey: np.ndarray, min_size: float, max_size: float, threads: int | None
    ) -> tuple[np.ndarray, Octaves]:
        """The scan's groups as rows of x, y, width, height, total strength and tilt, and the image's octaves."""
        scan = self._scanner.scan(grey, min_size, max_size, threads)
        base, weight, tilt = self._scales[:, scan.hits[:, VIEW]]
        strengths = np.maximum(weight * (scan.hits[:, SUM] / UNIT - base), LEAST_STRENGTH)
        hits = np.concatenate([scan.boxes(self.cascade.window), tilt[:, None]], axis=1)
        return group_hits(hits, strengths), Octaves(*scan.octaves, threads=1)

    @functools.cached_property
    def _fast(self) -> "CascadeModel":
        """A shorter, stricter cascade at fewer sizes. The last step judges alone, with the weight of all that do."""
        whole, (*earlier, last) = self.cascade, self.steps
        short = whole.shortened(len(whole.trunk) + _FAST_STUMPS)
        rises = (short.last_floors() - whole.last_floors()).tolist()
        views = tuple(replace(view, base=view.base + rise) for view, rise in zip(self.views, rises, strict=True))
        window = replace(whole.window, levels_per_octave=whole.window.levels_per_octave[:1])
        weight = sum(step.weight for step in self.steps if len(step.stages))
        steps = *(step for step in earlier if not len(step.stages)), replace(last, weight=weight)
        return replace(self, cascade=replace(short.pruned(_FAST_PRUNING), window=window), views=views, steps=steps)

    @functools.cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.cascade)

    @functools.cached_property
    def _scales(self) -> np.ndarray:
        return np.array([(view.base, view.weight, view.tilt) for view in self.views]).T
