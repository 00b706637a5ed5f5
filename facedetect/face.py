"""What a search returns.

A box is in whole pixels from the top left of the image as displayed (after EXIF rotation), and lies inside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

LANDMARKS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
"""The order of a face's landmarks. Left is the viewer's, when the face is upright."""


@dataclass(frozen=True, slots=True)
class Face:
    """One face. `score` runs from 0 to 1. In a video, `id` stays the same while the face stays in view."""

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


def clipped_faces(
    rows: Sequence[Sequence[float]], width: int, height: int, ids: Sequence[int] | None = None
) -> list[Face]:
    """The faces for exact rows of ``x, y, width, height, score``, less those with no pixel inside the image."""
    faces = []
    for index, (x, y, box_width, box_height, score) in enumerate(rows):
        left, top = max(round(x), 0), max(round(y), 0)
        right, bottom = min(round(x + box_width), width), min(round(y + box_height), height)
        if right > left and bottom > top:
            faces.append(Face(left, top, right - left, bottom - top, score, id=ids[index] if ids else None))
    return faces
