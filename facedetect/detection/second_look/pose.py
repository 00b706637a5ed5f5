"""Poses: where a face is, how large, how tilted, and which way it looks.

Points are complex numbers, x + iy. A face's own coordinates have their origin at its centre and its size as their
unit, and are mirrored if need be so that it looks to the right:

    point in the image = centre + axis x (side x u + iv)
"""

import math
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.kernel import inline, kernel

from .warp import ANGLE, CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y

MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]
LEAST_PIXELS = 0.8  # of an octave's, to each pixel of a patch; the next octave has half as many
# The line from left to right, plus that from the eyes to the mouth turned level, which alone shows a profile's tilt.
_LEVEL = np.array([[-1], [1], [0], [-1], [1]]) + np.array([[-1], [-1], [0], [1], [1]]) / 1j


class Poses(NamedTuple):
    centre: np.ndarray  # complex
    axis: np.ndarray  # complex: the size, and the tilt clockwise
    side: np.ndarray  # 1, or -1 for mirrored

    @classmethod
    def of_boxes(cls, boxes: np.ndarray, tilts: np.ndarray) -> "Poses":
        """From rows of x, y, width and height, and radians."""
        x, y, width, height = boxes.T[:4]
        return cls(x + width / 2 + 1j * (y + height / 2), (width + height) / 2 * np.exp(1j * tilts), np.ones(len(x)))

    def squares(self) -> np.ndarray:
        """Upright boxes of their sizes, as rows of x, y, width and height."""
        size = abs(self.axis)
        return np.column_stack([self.centre.real - size / 2, self.centre.imag - size / 2, size, size])

    def take(self, chosen: Any) -> "Poses":
        return Poses(self.centre[chosen], self.axis[chosen], self.side[chosen])

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Points of shape (..., n_poses), each from its face's coordinates to the image's."""
        return self.centre + self.axis * (self.side * points.real + 1j * points.imag)

    def to_face(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_image`."""
        points = (points - self.centre) / self.axis
        return self.side * points.real + 1j * points.imag

    def moved(self, moves: np.ndarray) -> "Poses":
        """Moved by columns of u, v, ln(zoom), tilt and turn. A face that is turned to the left is mirrored."""
        u, v, growth, tilt, turn = moves[:5]
        axis = self.axis * np.exp(growth + 1j * self.side * tilt)
        return Poses(self.to_image(u + 1j * v), axis, np.copysign(1, self.side * turn))

    def moves_to(self, other: "Poses") -> np.ndarray:
        """The first four rows of the inverse of `moved`."""
        shift, change = self.to_face(other.centre), np.log(other.axis / self.axis)
        return np.array([shift.real, shift.imag, change.real, self.side * change.imag])

    def placements(self, face_size: float, n_octaves: int = 31) -> tuple[np.ndarray, np.ndarray]:
        """The octave from which to draw each face upright and `face_size` pixels large, and the `warp` that does."""
        levels, placements = np.empty(len(self.side), np.intp), np.empty((len(self.side), 5))
        _place(self.centre.view(float), self.axis.view(float), self.side, face_size, n_octaves, levels, placements)
        return levels, placements


def rolls_of(landmarks: np.ndarray) -> np.ndarray:
    """Each face's roll in radians clockwise, from its landmarks as complex (5, n)."""
    return np.angle((_LEVEL * landmarks).sum(axis=0))


@inline
def octave_for(size: float, drawn_size: float, n_octaves: int) -> tuple[int, float]:
    """The octave from which to draw an object of `size` pixels at `drawn_size`, and that octave's scale."""
    octave, shrink = 0, 1.0
    while size * shrink >= 2 * LEAST_PIXELS * drawn_size and octave + 1 < n_octaves:
        octave, shrink = octave + 1, shrink / 2
    return octave, shrink


@kernel
def _place(
    centres: np.ndarray,
    axes: np.ndarray,
    sides: np.ndarray,
    face_size: float,
    n_octaves: int,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(sides)):
        size = math.hypot(axes[2 * i], axes[2 * i + 1])
        levels[i], shrink = octave_for(size, face_size, n_octaves)
        zoom = face_size / (size * shrink)
        out[i, CENTRE_X], out[i, CENTRE_Y] = centres[2 * i] * shrink, centres[2 * i + 1] * shrink
        out[i, ZOOM_X], out[i, ZOOM_Y] = sides[i] * zoom, zoom
        out[i, ANGLE] = -sides[i] * math.atan2(axes[2 * i + 1], axes[2 * i])
