"""Deciding which of a detector's boxes find which objects, and fitting its way of drawing boxes to a dataset's."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from facedetect.annotations.annotation import Annotation, Ellipse
from facedetect.boxes import common_areas, neighbourhoods, overlaps, sizes

_TICKS = np.linspace(-1, 1, 2 * 48 + 1)[1::2]
_LATTICE = np.add.outer(_TICKS, 1j * _TICKS)  # the centres of a square's cells, as complex numbers
_DISC = _LATTICE[abs(_LATTICE) <= 1]
_EXCUSED_OVERLAP = 0.25
_EXCUSED_SHARE = 0.5  # of a box that lies within an ignored region, such as a crowd
_FIT_OVERLAP = 0.35
_FIT_LEAST_PAIRS = 30
_FIT_SLACK = 0.05
_BOX_IN_RADII = 1.84  # about the side of the square that overlaps a circle most


class Truth(NamedTuple):
    """The objects of one image."""

    boxes: np.ndarray  # (n, 4)
    axes: np.ndarray  # (n, 3): as in `Ellipse`, and NaN for a rectangle
    ignored: np.ndarray  # (m, 4): regions where a box is neither right nor wrong
    size: tuple[int, int]  # the image's width and height

    @classmethod
    def of(cls, annotations: Sequence[Annotation], size: tuple[int, int], least: float, most: float) -> "Truth":
        """Objects whose size is not from `least` to `most` are ignored. Rectangles are clipped, as boxes are."""
        whole = np.array([(box.x, box.y, box.width, box.height) for box in annotations], float).reshape(-1, 4)
        is_ignored = np.array([box.ignore for box in annotations], bool)
        axes = np.array([getattr(box, "axes", Ellipse.axes) for box in annotations]).reshape(-1, 3)
        counted = ~is_ignored & (least <= sizes(whole)) & (sizes(whole) <= most)
        boxes = np.where(np.isnan(axes[:, :1]), clipped(whole, size), whole)
        return cls(boxes[counted], axes[counted], boxes[~counted], size)

    @property
    def has_ellipses(self) -> bool:
        return not np.isnan(self.axes).all()

    def overlaps(self, boxes: np.ndarray) -> np.ndarray:
        """Intersection over union of each box with each object."""
        table = overlaps(boxes, self.boxes)
        for index in np.flatnonzero(~np.isnan(self.axes[:, 0])):
            near, centre = table[:, index] > 0, self.boxes[index, :2] + self.boxes[index, 2:] / 2
            table[near, index] = _ellipse_overlaps(boxes[near], centre, *self.axes[index])
        return table

    def claims(self, boxes: np.ndarray, least_overlap: float) -> np.ndarray:
        """The object that each box finds, or -1. Earlier boxes claim first, and an object is found only once."""
        bids: list[tuple[int, float, int]] = []
        for rows, columns in neighbourhoods(boxes, self.boxes):
            table = self._replace(boxes=self.boxes[columns], axes=self.axes[columns]).overlaps(boxes[rows])
            row, column = np.nonzero(table >= least_overlap)
            bids += zip(rows[row].tolist(), (-table[row, column]).tolist(), columns[column].tolist(), strict=True)
        claimed, taken = np.full(len(boxes), -1), set()
        for index, _, target in sorted(bids):
            if claimed[index] < 0 and target not in taken:
                claimed[index] = target
                taken.add(target)
        return claimed


class BoxStyle(NamedTuple):
    """One change to all of a detector's boxes: a shift downwards in box heights, and factors for the sides."""

    down: float = 0.0
    wider: float = 1.0
    taller: float = 1.0

    def apply(self, boxes: np.ndarray) -> np.ndarray:
        sides = boxes[:, 2:4] * (self.wider, self.taller)
        return np.hstack([boxes[:, :2] + (boxes[:, 2:4] - sides) / 2 + boxes[:, 3:4] * (0, self.down), sides])


def fit_style(images: Iterable[tuple[np.ndarray, Truth]]) -> BoxStyle:
    """The median change from boxes, best first, to the objects that they roughly find (Mathias et al. 2014).

    Against rectangles there is no change if it rests on few objects, or if the detector already draws them alike.
    """
    changes, has_ellipses = [np.zeros((0, 3))], False
    for boxes, truth in images:
        claimed = truth.claims(boxes, _FIT_OVERLAP)
        found, objects = boxes[claimed >= 0], claimed[claimed >= 0]
        (_, top, width, height), (_, true_top, _, true_height) = found.T[:4], truth.boxes[objects].T
        for_ellipses = _BOX_IN_RADII * np.sort(truth.axes[:, :2])  # which are taken to stand upright
        ideal_width, ideal_height = np.where(np.isnan(for_ellipses), truth.boxes[:, 2:], for_ellipses)[objects].T
        down = true_top + true_height / 2 - top - height / 2
        changes.append(np.column_stack([down / height, ideal_width / width, ideal_height / height]))
        has_ellipses |= truth.has_ellipses
    pairs = np.concatenate(changes)
    if len(pairs) < (1 if has_ellipses else _FIT_LEAST_PAIRS):
        return BoxStyle()
    style = np.median(pairs, axis=0)
    return BoxStyle(*style.tolist()) if has_ellipses or abs(style - BoxStyle()).max() > _FIT_SLACK else BoxStyle()


def clipped(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    corner = boxes[:, :2].clip(0, size)
    return np.hstack([corner, (boxes[:, :2] + boxes[:, 2:4]).clip(0, size) - corner])


def _ellipse_overlaps(boxes: np.ndarray, centre: np.ndarray, major: float, minor: float, angle: float) -> np.ndarray:
    """Intersection over union of each box with an ellipse, from the share of a lattice within it that the box holds."""
    points = (major * _DISC.real + 1j * minor * _DISC.imag) * np.exp(1j * angle)
    corners = boxes[:, :2, None] - centre[:, None]
    offsets = np.stack([points.real, points.imag]) - corners
    area = np.pi * major * minor
    common = area * ((offsets >= 0) & (offsets <= boxes[:, 2:4, None])).all(axis=1).mean(axis=1)
    return common / (area + boxes[:, 2] * boxes[:, 3] - common)


def excused(boxes: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    """Which `boxes` lie on an ignored object or within an ignored region."""
    inside = _greatest(common_areas, boxes, ignored) >= _EXCUSED_SHARE * boxes[:, 2] * boxes[:, 3]
    return inside | (greatest_overlaps(boxes, ignored) >= _EXCUSED_OVERLAP)


def greatest_overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of `boxes`, its greatest intersection over union with any of `others`."""
    return _greatest(overlaps, boxes, others)


def _greatest(measure: Callable[..., np.ndarray], boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    greatest = np.zeros(len(boxes))
    for rows, columns in neighbourhoods(boxes, others) if len(others) else ():
        greatest[rows] = measure(boxes[rows], others[columns]).max(axis=1, initial=0)
    return greatest
