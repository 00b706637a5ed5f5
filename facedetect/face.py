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
    """One face.

    Attributes
    ----------
    x, y, width, height : int
        Its box, in pixels from the top left of the image as displayed.
    score : float
        From 0 to 1.
    landmarks : five pairs of float, or None
        The x and y of each of `LANDMARKS`, if the model gives them.
    id : int or None
        In a video, a number that stays the same while the face stays in view.

    Examples
    --------
    >>> Face(10, 20, 30, 40, score=0.9).box
    (10, 20, 30, 40)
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

    def to_dict(self) -> dict[str, Any]:
        """The face as the command writes it in JSON.

        Returns
        -------
        dict
            "x", "y", "width", "height" and "score", then "id" and "landmarks" if it has them. The score is rounded to
            six places, and the landmarks to one.

        Examples
        --------
        >>> Face(10, 20, 30, 40, score=0.9).to_dict()
        {'x': 10, 'y': 20, 'width': 30, 'height': 40, 'score': 0.9}
        """
        fields: dict[str, Any] = {"x": self.x, "y": self.y, "width": self.width, "height": self.height}
        fields["score"] = round(self.score, 6)
        if self.id is not None:
            fields["id"] = self.id
        if self.landmarks:
            fields["landmarks"] = [[round(x, 1), round(y, 1)] for x, y in self.landmarks]
        return fields

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Face":
        """The face for what `to_dict` returns.

        Examples
        --------
        >>> Face.from_dict({"x": 10, "y": 20, "width": 30, "height": 40, "score": 0.9})
        Face(x=10, y=20, width=30, height=40, score=0.9, landmarks=None, id=None)
        """
        return cls(**{**fields, "landmarks": tuple(map(tuple, fields.get("landmarks", ()))) or None})


@dataclass(frozen=True, slots=True)
class Frame:
    """The faces of one picture.

    Attributes
    ----------
    width, height : int
        The size of the picture as displayed.
    faces : list of Face
        Best first.
    number : int or None
        Counts the pages or frames of a file from 0. None where the file holds a single picture.
    time : float or None
        Seconds from the start of a video or an animation.

    Examples
    --------
    >>> Frame(640, 480, [Face(10, 20, 30, 40, score=0.9)]).faces[0].box
    (10, 20, 30, 40)
    """

    width: int
    height: int
    faces: list[Face]
    number: int | None = None
    time: float | None = None


def clipped_faces(found: Any, width: int, height: int) -> list[Face]:
    """The faces for a model's `facedetect.boxes.DETECTION` records, less those with no pixel inside the image."""
    fields = zip(found["box"].tolist(), found["score"].tolist(), found["landmarks"].tolist(), strict=True)
    return [face for box, score, points in fields if (face := clipped_face(box, score, points, width, height))]


def clipped_face(
    box: Sequence[float], score: float, points: Sequence[Any], width: int, height: int, track_id: int | None = None
) -> Face | None:
    """The face for a box, or None if it lies outside an image of this size. `points` may be empty, or NaN."""
    x, y, box_width, box_height = box
    left, top = max(round(x), 0), max(round(y), 0)
    right, bottom = min(round(x + box_width), width), min(round(y + box_height), height)
    if right <= left or bottom <= top:
        return None
    landmarks = tuple(map(tuple, points)) if points and not math.isnan(points[0][0]) else None
    return Face(left, top, right - left, bottom - top, score, landmarks, track_id)
