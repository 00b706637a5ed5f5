"""What a search returns.

A box is in whole pixels from the top left of the image as displayed (after EXIF rotation), and lies inside it.
Landmarks are measured from the same corner, so the first pixel's centre is (0.5, 0.5), and may lie outside the image.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

LANDMARKS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
"""The order of a face's landmarks. Left is the viewer's, when the face is upright."""
LANDMARK_COLUMNS = tuple(f"{name}_{axis}" for name in LANDMARKS for axis in "xy")
"""The names of their coordinates in a table."""


@dataclass(frozen=True, slots=True)
class Face:
    """One face. `score` runs from 0 to 1. In a video, `id` stays the same while the face stays in view.

    `landmarks` holds the x and y of each of `LANDMARKS`, if the model gives them.
    """

    x: int
    y: int
    width: int
    height: int
    score: float
    landmarks: tuple[tuple[float, float], ...] | None = None
    id: int | None = None

    @property
    def box(self) -> tuple[int, int, int, int]:
        """``(x, y, width, height)``."""
        return self.x, self.y, self.width, self.height


@dataclass(frozen=True, slots=True)
class Frame:
    """The faces of one picture, best first.

    `number` counts the pages or frames of a file from 0, and is None where the file holds a single picture.
    `time` is in seconds from the start of a video or an animation.
    """

    width: int
    height: int
    faces: list[Face]
    number: int | None = None
    time: float | None = None


def clipped_faces(found: Any, width: int, height: int, ids: Sequence[int] | None = None) -> list[Face]:
    """The faces for a model's `facedetect.boxes.DETECTION` records, less those with no pixel inside the image."""
    faces = []
    fields = zip(found["box"].tolist(), found["score"].tolist(), found["landmarks"].tolist(), strict=True)
    for index, ((x, y, box_width, box_height), score, points) in enumerate(fields):
        left, top = max(round(x), 0), max(round(y), 0)
        right, bottom = min(round(x + box_width), width), min(round(y + box_height), height)
        if right > left and bottom > top:
            landmarks = None if math.isnan(points[0][0]) else tuple(map(tuple, points))
            faces.append(Face(left, top, right - left, bottom - top, score, landmarks, ids[index] if ids else None))
    return faces
