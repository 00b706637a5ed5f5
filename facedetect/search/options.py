"""The settings of a search, with their defaults and their limits."""

import math
from dataclasses import dataclass

import numpy as np

from facedetect.defaults import HIDING_THRESHOLD, HIDING_VIDEO_THRESHOLD, THRESHOLD
from facedetect.errors import InputError, whole_number
from facedetect.models import Model


@dataclass(eq=False, repr=False)
class Options:
    """`facedetect.Detector` documents them."""

    _threshold: float | None
    min_size: int | None
    max_size: int | None
    threads: int | None
    fast: bool
    all_rotations: bool
    for_hiding: bool
    region: tuple[int, int, int, int] | None
    fps: float | None
    models: tuple[Model, ...] = ()
    colour: bool = False  # whether any model looks at it

    @property
    def threshold(self) -> float:
        """The least score of a face in a photo."""
        return self._threshold if self._threshold is not None else HIDING_THRESHOLD if self.for_hiding else THRESHOLD

    @property
    def video_threshold(self) -> float:
        """The least score that starts a track."""
        return HIDING_VIDEO_THRESHOLD if self.for_hiding and self._threshold is None else self.threshold

    def check(self) -> None:
        if not isinstance(self.threshold, int | float | np.number) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be from 0 to 1, not {self.threshold!r}")
        for name in ("min_size", "max_size", "threads"):
            if (value := getattr(self, name)) is not None:
                whole_number(name, value, least=1)
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise InputError(f"min_size ({self.min_size}) is larger than max_size ({self.max_size})")
        if self.fps is not None and not (isinstance(self.fps, int | float | np.number) and 0 < self.fps < math.inf):
            raise InputError(f"fps must be a number over 0, not {self.fps!r}")
        if self.region is not None:
            if np.shape(self.region) != (4,):
                raise InputError(f"region must be x, y, width and height, not {self.region!r}")
            for name, value, least in zip(("x", "y", "width", "height"), self.region, (0, 0, 1, 1), strict=True):
                whole_number(f"the region's {name}", value, least)
