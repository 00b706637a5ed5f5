"""A picture as a model searches it: grey in full, and colour at half the size, as JPEG and video store it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

NO_COLOUR = 128
"""Both colour differences of a grey pixel."""


class Planes(NamedTuple):
    """2-D uint8 arrays, each of which covers the whole picture.

    `colour` is empty for a grey picture. Otherwise it is Cb and Cr: 128 + 0.564 (blue - grey) and
    128 + 0.713 (red - grey), with one value for each 2 x 2 pixels.
    """

    grey: np.ndarray
    colour: tuple[np.ndarray, ...] = ()

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.grey.shape[1], self.grey.shape[0]

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "Planes":
        """`left` and `top` are even, because colour is at half the size."""
        colour = (plane[top // 2 : bottom // 2, left // 2 : right // 2] for plane in self.colour)
        return Planes(self.grey[top:bottom, left:right], tuple(colour))

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Planes":
        """With the same change, such as a turn, made to every plane."""
        return Planes(change(self.grey), tuple(map(change, self.colour)))
