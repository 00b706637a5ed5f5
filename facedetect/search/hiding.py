"""The search for faces to hide, in which a miss costs far more than a false alarm.

The upright picture is scanned in full, for large faces and for small ones. So is any other quarter turn in which a fast
scan shows a face. That looks for large faces, and for small ones only if no turn has a large one. Large faces matter
most and cost least, so their scan is thorough in the turns that show one, or else upright.

A harder search never uncovers a face. The scans are the same whatever the settings, which only choose among the scans
and among their detections, and a detection gives way only to one whose mask covers it.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from facedetect.boxes import Query, best_first, mapped, touching_pairs, within_sizes
from facedetect.defaults import HIDING_LARGE_SIZE, HIDING_MIN_SIZE, HIDING_TURN_SCORE
from facedetect.detection.resize import halve
from facedetect.models import Model
from facedetect.planes import Planes
from facedetect.search.rotations import QUARTER_TURNS, UPRIGHT, best_of_turns, find_in_turn

Band = tuple[int, int | None]  # the least and the greatest size of a scan


@dataclass(frozen=True)
class HidingSearch:
    """A `fast` query leaves out small faces, and `all_rotations` scans every turn in full."""

    model: Model
    query: Query
    all_rotations: bool = False
    small_size: int = HIDING_MIN_SIZE
    large_size: int = HIDING_LARGE_SIZE
    turn_score: float = HIDING_TURN_SCORE

    def find(self, views: Sequence[Planes], wraps_round: bool = False) -> np.ndarray:
        """The `DETECTION` records to hide, best first. `views` are ways in which one picture can be seen."""
        scans = [scan for view in views for scan in self._scans(view)]
        found = np.concatenate([*scans, *(self._scans_of_seam(views[0]) if wraps_round else ())])
        threshold, min_size, max_size, *_ = self.query
        least = min_size if min_size and min_size > self.small_size else None  # a lower one than usual drops nothing
        wanted = (found["score"] >= threshold) & within_sizes(found["box"], least, max_size)
        return _without_doubles(best_first(found[wanted]))

    def scan(self, planes: Planes, turn: int, band: Band, fast: bool = False, thorough: bool = False) -> np.ndarray:
        """What the model finds between two sizes in one turn."""
        query = Query(min(self.query.threshold, self.turn_score), *band, self.query.threads, fast, thorough)
        return find_in_turn(self.model, planes, turn, query)

    def _scans(self, planes: Planes) -> list[np.ndarray]:
        scan, least = functools.cache(functools.partial(self.scan, planes)), math.ceil(self.model.least_size)
        small, large = max(self.small_size, least), max(self.large_size, least)
        smaller = () if self.query.fast else ((small, large), (least, small))
        smallest = self.query.min_size or small
        large_band, small_bands = (large, None), [(low, high) for low, high in smaller if max(low, smallest) < high]

        def turns_with_faces(band: Band, thorough: bool) -> set[int]:
            parts = [scan(UPRIGHT, band, thorough=thorough), *self._glances(planes, band, small)]
            return set(best_of_turns([found[found["score"] >= self.turn_score] for found in parts])[1].tolist())

        with_large = turns_with_faces(large_band, thorough=True)
        turns = set(QUARTER_TURNS) if self.all_rotations else with_large
        if small_bands and not turns:
            turns = turns_with_faces(small_bands[0], thorough=False)
        thorough_turns, scans = with_large or {UPRIGHT}, []
        for turn in QUARTER_TURNS:
            if turn == UPRIGHT or turn in turns:
                scans.append(scan(turn, large_band, thorough=turn in thorough_turns))
                scans += [scan(turn, band, thorough=False) for band in small_bands]
        return scans

    def _glances(self, planes: Planes, band: Band, small: int) -> list[np.ndarray]:
        """A fast scan of each turn but the upright: at half the size, if that leaves faces `small` or larger."""
        smallest, largest = band
        if smallest < 2 * small:
            return [self.scan(planes, turn, band, fast=True) for turn in QUARTER_TURNS[1:]]
        halves = self._glances(planes.map(halve), (smallest // 2, largest and largest // 2), small)
        return [mapped(found, lambda points: 2 * points) for found in halves]

    def _scans_of_seam(self, planes: Planes) -> Iterator[np.ndarray]:
        """The faces that the edges of a 360-degree picture cut in two, each at the edge that has its centre."""
        width = planes.size[0]
        for found in self._scans(planes.map(lambda plane: np.roll(plane, plane.shape[1] // 2, axis=1))):
            offsets = found["box"][:, 0] + found["box"][:, 2] / 2 - width // 2
            for side, shift in (offsets >= 0, -(width // 2)), (offsets < 0, width - width // 2):
                part = found[side & (abs(offsets) < found["box"][:, 2] / 2)]
                yield mapped(part, functools.partial(np.add, (shift, 0)))


def _without_doubles(found: np.ndarray) -> np.ndarray:
    """Less each face that lies inside the least mask of a better one of about its size. `found` is best first.

    A face is the oval inside its box, and the least mask is the oval through the corners of a box.
    """
    boxes = found["box"]
    centres, radii = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:] / 2
    better, worse = touching_pairs(boxes, boxes).T
    mask = math.sqrt(2) * radii[better]
    scale = (radii[worse] / mask).max(axis=1)
    covered = np.hypot(*((centres[worse] - centres[better]) / mask).T) + scale <= 1
    doubles = (better < worse) & covered & (scale > 1 / 3)
    kept = np.ones(len(found), bool)
    for index, double in sorted(zip(better[doubles].tolist(), worse[doubles].tolist(), strict=True)):
        kept[double] &= not kept[index]
    return found[kept]
